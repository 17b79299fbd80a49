#include "runtime/peer_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <random>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace wt {
namespace {

// Containers on one host may number their processes alike.
std::uint64_t process_identity() {
  static const std::uint64_t salt = std::random_device()();
  return salt << 32 | getpid();
}

CUdevice current_device() {
  CUdevice device = 0;
  WT_CUDA(cuCtxGetDevice(&device));
  return device;
}

void zero(void* memory, std::size_t bytes) {
  WT_CUDA(cuMemsetD8Async(std::bit_cast<CUdeviceptr>(memory), 0, bytes, CU_STREAM_PER_THREAD));
  WT_CUDA(cuStreamSynchronize(CU_STREAM_PER_THREAD));
}

}  // namespace

std::uint64_t host_identity() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return hash_bytes(boot);
}

std::shared_ptr<void> owned_in_context(void* memory, std::function<void(void*)> release) {
  CUcontext owner = nullptr;
  WT_CUDA(cuCtxGetCurrent(&owner));
  return {memory, [owner, release = std::move(release)](void* released) {
            CUcontext previous = nullptr;
            driver().cuCtxGetCurrent(&previous);
            driver().cuCtxSetCurrent(owner);
            release(released);
            driver().cuCtxSetCurrent(previous);
          }};
}

std::shared_ptr<void> allocate_on_device(std::size_t bytes) {
  CUdeviceptr address = 0;
  WT_CUDA(cuMemAlloc(&address, bytes));
  return owned_in_context(std::bit_cast<void*>(address),
                          [](void* memory) { driver().cuMemFree(std::bit_cast<CUdeviceptr>(memory)); });
}

// What a rank tells the others of itself.
struct PeerMemory::Card {
  std::uint64_t host = host_identity(), process = process_identity();
  std::array<char, 32> bus{};
  CUcontext context = nullptr;
  void* buffer = nullptr;
  CUipcMemHandle handle{};
  CUresult exported = CUDA_SUCCESS;

  [[nodiscard]] bool has_gpu_of(const Card& other) const { return host == other.host && bus == other.bus; }
};

PeerMemory::PeerMemory(const Ranks& ranks, std::size_t bytes, std::span<void* const> given)
    : buffers_(given.begin(), given.end()) {
  Card own;
  ranks.demand([&] {
    WT_CUDA(cuCtxGetCurrent(&own.context));
    WT_CUDA(cuDeviceGetPCIBusId(own.bus.data(), own.bus.size(), current_device()));
    own.buffer = given.empty() ? owned_.emplace_back(allocate_on_device(bytes)).get() : given[ranks.rank];
    zero(own.buffer, bytes);
    if (given.empty()) own.exported = driver().cuIpcGetMemHandle(&own.handle, std::bit_cast<CUdeviceptr>(own.buffer));
  });
  const std::vector<Card> cards = ranks.gather(own);
  buffers_.resize(cards.size());
  Topology worst = Topology::kNvswitch;
  obstacle_ = ranks.attempt([&] {
    for (int other = 0; other < ranks.count; ++other) {
      if (given.empty())
        in_context(fmt::format("rank {}'s memory", other), [&] { reach(own, cards[other], buffers_[other]); });
      if (other != ranks.rank) worst = std::max(worst, link_between(own, cards[other]));
    }
  });
  topology_ = !obstacle_.empty() ? Topology::kNoPeers
              : ranks.count == 1 ? Topology::kSharedGpu
                                 : std::ranges::max(ranks.gather(worst));
  shares_gpus_ = std::ranges::any_of(cards, [&](const Card& card) {
    return std::ranges::count_if(cards, [&](const Card& other) { return card.has_gpu_of(other); }) > 1;
  });
}

void PeerMemory::reach(const Card& own, const Card& other, void*& buffer) {
  if (other.host != own.host) reject("it is on another host");
  if (other.process == own.process) {
    const CUresult result =
        other.context == own.context ? CUDA_SUCCESS : driver().cuCtxEnablePeerAccess(other.context, 0);
    if (result != CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) check_cuda(result, "cuCtxEnablePeerAccess");
    buffer = other.buffer;
    return;
  }
  check_cuda(other.exported, "cuIpcGetMemHandle");
  CUdeviceptr address = 0;
  WT_CUDA(cuIpcOpenMemHandle(&address, other.handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  buffer = std::bit_cast<void*>(address);
  owned_.push_back(
      owned_in_context(buffer, [](void* memory) { driver().cuIpcCloseMemHandle(std::bit_cast<CUdeviceptr>(memory)); }));
}

// NVLink carries atomics and PCIe does not, and only a switch can multicast. A GPU that this process cannot see counts
// as PCIe.
Topology PeerMemory::link_between(const Card& own, const Card& other) {
  if (own.has_gpu_of(other)) return Topology::kSharedGpu;
  CUdevice peer = 0;
  if (other.host != own.host || driver().cuDeviceGetByPCIBusId(&peer, other.bus.data()) != CUDA_SUCCESS)
    return Topology::kPcie;
  int has_atomics = 0;
  int has_multicast = 0;
  WT_CUDA(
      cuDeviceGetP2PAttribute(&has_atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, current_device(), peer));
  WT_CUDA(cuDeviceGetAttribute(&has_multicast, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, current_device()));
  return has_atomics == 0 ? Topology::kPcie : has_multicast != 0 ? Topology::kNvswitch : Topology::kNvlink;
}

}  // namespace wt
