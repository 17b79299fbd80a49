#pragma once

#include <memory>
#include <span>

#include "base/driver.hpp"
#include "kernels/group_options.hpp"
#include "runtime/ranks.hpp"

namespace wt {

std::uint64_t host_identity();

// Device memory that `release` gives back, in the context that is current now.
std::shared_ptr<void> owned_in_context(void* memory, std::function<void(void*)> release);
std::shared_ptr<void> allocate_on_device(std::size_t bytes);

// A zeroed buffer on each rank's GPU, which the other ranks can address where the machine allows it.
class PeerMemory {
 public:
  // All ranks make this together. `given` is empty, or the caller's own buffers as this rank addresses them.
  PeerMemory(const Ranks& ranks, std::size_t bytes, std::span<void* const> given);

  [[nodiscard]] Topology topology() const { return topology_; }
  // Why that is kNoPeers.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  [[nodiscard]] bool shares_gpus() const { return shares_gpus_; }
  [[nodiscard]] std::span<void* const> buffers() const { return buffers_; }

 private:
  struct Card;

  void reach(const Card& own, const Card& other, void*& buffer);
  [[nodiscard]] static Topology link_between(const Card& own, const Card& other);

  std::vector<std::shared_ptr<void>> owned_;
  std::vector<void*> buffers_;
  Topology topology_ = Topology::kNoPeers;
  std::string obstacle_;
  bool shares_gpus_ = false;
};

}  // namespace wt
