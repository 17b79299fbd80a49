#pragma once

#include <atomic>
#include <chrono>

#include "cache/cache.hpp"
#include "runtime/nccl_link.hpp"

namespace wt {

struct GroupSettings {
  std::int64_t bytes = 0;  // the most that a call may need
  std::chrono::duration<double> timeout{60};
  bool uses_nccl = false;
  std::vector<void*> buffers;  // the caller's, if any
};

// One rank's part in the ranks that call collective operations together.
class Group {
 public:
  // All ranks make this together, each with its GPU's context current. They must have the same settings, the same kind
  // of GPU, and the same winners for collective operations.
  Group(const Ranks& ranks, const GroupSettings& settings, const Table& table);

  // Of each rank's buffer.
  static std::int64_t buffer_bytes(std::int64_t bytes);

  [[nodiscard]] GroupOptions options() const { return {count_, memory_.topology(), nccl_.support(), nccl_.version()}; }
  [[nodiscard]] const PeerMemory& memory() const { return memory_; }
  [[nodiscard]] const NcclLink& nccl() const { return nccl_; }

  // Sets the group's slots of a call that has its dimensions. Ranks that differ in those or in `identity` fail.
  void bind(const Operation& operation, std::int64_t needed_bytes, std::uint64_t identity, Values& call) const;

  // Throws if a call that has run so far has failed. Nothing can mend the group then.
  void check() const;
  // Waits for the stream, but no longer than the time-out allows, and checks.
  void wait(CUstream stream);

 private:
  [[nodiscard]] std::atomic_ref<unsigned> status() const {
    return std::atomic_ref(*static_cast<unsigned*>(status_.get()));
  }

  int rank_, count_;
  GroupSettings settings_;
  CUdevice device_ = 0;
  PeerMemory memory_;
  NcclLink nccl_;
  std::shared_ptr<void> status_;
  Values slots_{};
};

// Throws unless all ranks have the same text. It needs no GPU.
void require_agreement(const Ranks& ranks, std::string_view what, std::string_view text);

// The part of a table on which ranks must agree.
std::string collective_winners_text(const Table& table);

}  // namespace wt
