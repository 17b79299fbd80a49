#include "runtime/group.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace wt {
namespace {

// As in common/peers.cuh. A status is one of these, then a byte for the rank that noticed, and one for the other
// rank or for NCCL's result.
constexpr std::int64_t kHeaderBytes = 4096;
enum Failure : unsigned { kIsLate = 1, kDiffers = 2, kStreamIsStuck = 3, kNcclFailed = 4 };

constexpr std::int64_t kMaxBytes = std::int64_t{1} << 36;
constexpr double kMaxTimeoutSeconds = 86400;

std::int64_t half_bytes(std::int64_t bytes) { return (bytes + kHeaderBytes - 1) / kHeaderBytes * kHeaderBytes; }

GroupSettings agreed(const Ranks& ranks, GroupSettings settings, const Table& table) {
  if (ranks.count < 1 || ranks.count > int{kMaxPeers} || ranks.rank < 0 || ranks.rank >= ranks.count)
    reject("a group has 1 to {} ranks, numbered from 0, so there is no rank {} of {}", kMaxPeers, ranks.rank,
           ranks.count);
  require_agreement(ranks, "settings",
                    fmt::format("{} {} {} {}", settings.bytes, settings.timeout.count(), settings.uses_nccl,
                                settings.buffers.size()));
  if (settings.bytes < 1 || settings.bytes > kMaxBytes)
    reject("a group's bytes must be 1 to {}, not {}", kMaxBytes, settings.bytes);
  const bool is_timeout = settings.timeout.count() > 0 && settings.timeout.count() <= kMaxTimeoutSeconds;
  if (!is_timeout) reject("a group's time-out must be above 0 and at most {} s", kMaxTimeoutSeconds);
  require_agreement(ranks, "tables", collective_winners_text(table));
  Gpu gpu;
  ranks.demand([&] {
    for (void* buffer : settings.buffers) {
      if (buffer == nullptr || std::bit_cast<std::uintptr_t>(buffer) % 256 != 0)
        reject("each buffer must be aligned to 256 bytes");
    }
    CUdevice device = 0;
    WT_CUDA(cuCtxGetDevice(&device));
    gpu = query_gpu(device);
  });
  require_agreement(ranks, "kinds of GPU", fmt::format("{} {}", gpu.name, gpu.sms));
  settings.bytes = half_bytes(settings.bytes);
  return settings;
}

std::string nccl_obstacle(const GroupSettings& settings, const PeerMemory& memory) {
  if (!settings.uses_nccl) return "the group was made without NCCL";
  return memory.shares_gpus() ? "NCCL refuses two ranks on one GPU" : "";
}

}  // namespace

void require_agreement(const Ranks& ranks, std::string_view what, std::string_view text) {
  const auto hashes = ranks.gather(hash_bytes(text));
  const auto odd = std::ranges::find_if(hashes, [&](std::uint64_t hash) { return hash != hashes[0]; });
  if (odd != hashes.end()) reject("ranks 0 and {} have different {}", odd - hashes.begin(), what);
}

std::string collective_winners_text(const Table& table) {
  std::set<std::string> lines;
  for (const Winner& winner : table.winners) {
    if (winner.problem.find(" topology=") == std::string::npos) continue;
    lines.insert(fmt::format("{} {} {} {} {} {} {}", winner.gpu.name, winner.op, winner.revision, winner.problem,
                             winner.template_name, winner.config, winner.time_us));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::int64_t Group::buffer_bytes(std::int64_t bytes) {
  return kHeaderBytes + 2 * half_bytes(std::clamp<std::int64_t>(bytes, 0, kMaxBytes));
}

Group::Group(const Ranks& ranks, const GroupSettings& settings, const Table& table)
    : rank_(ranks.rank),
      count_(ranks.count),
      settings_(agreed(ranks, settings, table)),
      memory_(ranks, buffer_bytes(settings_.bytes), settings_.buffers),
      nccl_(ranks, 2 * settings_.bytes, nccl_obstacle(settings_, memory_)) {
  ranks.demand([&] {
    WT_CUDA(cuCtxGetDevice(&device_));
    void* word = nullptr;
    WT_CUDA(cuMemHostAlloc(&word, sizeof(unsigned), CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    status_ = owned_in_context(word, driver().cuMemFreeHost);
    status() = 0;
  });
  const auto address = [](const void* pointer) { return std::bit_cast<std::int64_t>(pointer); };
  slots_[slot::kOwnRank] = slots_[slot::kSourceRank] = rank_;
  slots_[slot::kRankCount] = count_;
  slots_[slot::kPeerBytes] = settings_.bytes;
  slots_[slot::kTimeoutNs] = std::chrono::duration_cast<std::chrono::nanoseconds>(settings_.timeout).count();
  slots_[slot::kStatus] = address(status_.get());
  slots_[slot::kOrdinaryBuffer] = address(nccl_.ordinary());
  slots_[slot::kSymmetricBuffer] = address(nccl_.symmetric());
  slots_[slot::kOwnBuffer] = address(memory_.buffers()[rank_]);
  std::ranges::transform(memory_.buffers(), &slots_[slot::kFirstBuffer], address);
  slots_[slot::kCommunicator] = address(nccl_.communicator());
}

void Group::bind(const Operation& operation, std::int64_t needed_bytes, std::uint64_t identity, Values& call) const {
  check();
  if (needed_bytes > settings_.bytes)
    reject("this call needs a group of {} bytes, but its group has {}", needed_bytes, settings_.bytes);
  if (CUdevice device = 0; driver().cuCtxGetDevice(&device) != CUDA_SUCCESS || device != device_)
    reject("rank {} joined its group on device {}, which is not the current one", rank_, device_);
  std::copy(&slots_[slot::kOwnRank], slots_.end(), &call[slot::kOwnRank]);
  call[slot::kSignature] =
      static_cast<std::int64_t>(identity ^ hash_numbers({&call[slot::dimension(0)], operation.dimensions.size()}));
}

void Group::check() const {
  const unsigned word = status().load(std::memory_order_relaxed);
  if (word == 0) return;
  const unsigned witness = word >> 8 & 0xff;
  const unsigned other = word & 0xff;
  const double seconds = settings_.timeout.count();
  const auto report = [](const std::string& cause) { fail(ErrorKind::kCuda, "the group has failed: {}", cause); };
  switch (word >> 16) {
    case kIsLate:
      return report(fmt::format("rank {} timed out after {} s of waiting for rank {}", witness, seconds, other));
    case kDiffers:
      return report(fmt::format("ranks {} and {} made a call with different shapes or options", witness, other));
    case kNcclFailed:
      return report(fmt::format("NCCL failed on rank {}: {}", witness, Nccl::describe(static_cast<int>(other))));
    default: return report(fmt::format("rank {} timed out after {} s of waiting for its stream", witness, 2 * seconds));
  }
}

// A kernel's own time-out names the late rank, so it gets the first chance.
void Group::wait(CUstream stream) {
  const auto deadline = std::chrono::steady_clock::now() + 2 * settings_.timeout;
  // NCCL's kernels may wait without end after a failure, so its communicator is aborted.
  const auto give_up = [&](Failure kind, unsigned detail) {
    status() = kind << 16 | rank_ << 8 | detail;
    nccl_.abort();
    check();
  };
  CUresult result = CUDA_SUCCESS;
  while ((result = driver().cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY) {
    if (const int failure = nccl_.failure()) give_up(kNcclFailed, failure);
    if (std::chrono::steady_clock::now() > deadline) give_up(kStreamIsStuck, 0);
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  check_cuda(result, "cuStreamQuery");
  if (const int failure = nccl_.failure()) give_up(kNcclFailed, failure);
  check();
}

}  // namespace wt
