#pragma once

#include "base/nccl.hpp"
#include "runtime/peer_memory.hpp"

namespace wt {

// A group's NCCL communicator and buffers, or as much of them as every rank can have.
class NcclLink {
 public:
  // All ranks make this together. An `obstacle` keeps them from trying.
  NcclLink(const Ranks& ranks, std::size_t bytes, std::string obstacle);
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;
  ~NcclLink();

  [[nodiscard]] NcclSupport support() const { return support_; }
  // Why that is no higher.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  // Such as 22809 for 2.28.9, or 0 without a communicator.
  [[nodiscard]] int version() const { return version_; }

  [[nodiscard]] NcclCommunicator* communicator() const { return communicator_; }
  [[nodiscard]] void* ordinary() const { return ordinary_.get(); }
  [[nodiscard]] void* symmetric() const { return symmetric_.get(); }

  // The communicator's failure, as an ncclResult_t, or 0.
  [[nodiscard]] int failure() const;
  // Ends any of its kernels that still wait. Nothing may use it afterwards.
  void abort();

 private:
  void connect(const Ranks& ranks, std::size_t bytes);
  void register_window(const Ranks& ranks, std::size_t bytes);

  NcclSupport support_ = NcclSupport::kAbsent;
  std::string obstacle_;
  int version_ = 0;
  NcclCommunicator* communicator_ = nullptr;
  NcclWindow* window_ = nullptr;
  int (*deregister_)(NcclCommunicator*, NcclWindow*) = nullptr;
  std::shared_ptr<void> ordinary_, symmetric_;
};

}  // namespace wt
