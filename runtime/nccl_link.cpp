#include "runtime/nccl_link.hpp"

#include <algorithm>
#include <future>
#include <thread>

#include "base/error.hpp"

namespace wt {

NcclLink::NcclLink(const Ranks& ranks, std::size_t bytes, std::string obstacle) : obstacle_(std::move(obstacle)) {
  if (obstacle_.empty()) connect(ranks, bytes);
  if (obstacle_.empty()) register_window(ranks, bytes);
}

NcclLink::~NcclLink() {
  if (communicator_ != nullptr && window_ != nullptr) deregister_(communicator_, window_);
  abort();
}

// NCCL's collective calls wait for every rank, so each is made only once all ranks are known to be ready for it.
void NcclLink::connect(const Ranks& ranks, std::size_t bytes) {
  int version = 0;
  NcclId id{};
  obstacle_ = ranks.attempt([&] {
    nccl().get_version(&version);
    ordinary_ = allocate_on_device(bytes);
    if (ranks.rank == 0) nccl().get_unique_id(&id);
  });
  if (!obstacle_.empty()) return;
  if (std::ranges::count(ranks.gather(version), version) != ranks.count) {
    obstacle_ = "the ranks have different versions of NCCL";
    return;
  }
  id = ranks.gather(id)[0];
  obstacle_ = ranks.attempt([&] { nccl().init_rank(&communicator_, ranks.count, id, ranks.rank); });
  if (!obstacle_.empty()) return abort();  // this rank may have its communicator all the same
  support_ = NcclSupport::kOrdinary;
  version_ = version;
}

// One window holds both the partials and the sums, at the same offsets on every rank.
void NcclLink::register_window(const Ranks& ranks, std::size_t bytes) {
  constexpr int kCollectiveSymmetric = 1;
  Nccl::Function<NcclCommunicator*, void*, std::size_t, NcclWindow**, int> register_memory{};
  obstacle_ = ranks.attempt([&] {
    register_memory = nccl().find<NcclCommunicator*, void*, std::size_t, NcclWindow**, int>("ncclCommWindowRegister");
    deregister_ = nccl().find<NcclCommunicator*, NcclWindow*>("ncclCommWindowDeregister").address;
    const auto release = nccl().find<void*>("ncclMemFree").address;
    void* memory = nullptr;
    nccl().find<void**, std::size_t>("ncclMemAlloc")(&memory, bytes);
    symmetric_ = owned_in_context(memory, release);
  });
  if (!obstacle_.empty()) return;
  obstacle_ = ranks.attempt([&] {
    register_memory(communicator_, symmetric_.get(), bytes, &window_, kCollectiveSymmetric);
    if (window_ == nullptr) reject("NCCL registers no windows on this topology");
  });
  if (obstacle_.empty()) support_ = NcclSupport::kSymmetric;
}

int NcclLink::failure() const {
  int result = 0;
  if (communicator_ != nullptr) nccl().get_async_error(communicator_, &result);
  return result;
}

// ncclCommAbort ends the kernels at once, but returns only when no graph holds one, and so it gets a thread.
void NcclLink::abort() {
  if (communicator_ == nullptr) return;
  std::packaged_task<void()> task([communicator = std::exchange(communicator_, nullptr),
                                   ordinary = std::move(ordinary_), symmetric = std::move(symmetric_)]() mutable {
    nccl().abort.address(communicator);
    ordinary.reset();
    symmetric.reset();
  });
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(std::chrono::seconds(2));
}

}  // namespace wt
