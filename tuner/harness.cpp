#include "tuner/harness.hpp"

#include <algorithm>

#include "base/hash.hpp"

namespace wt {

const SourceFiles& embedded_harness();

CompileJob harness_job(int arch) {
  static const SourceFiles files = [] {
    SourceFiles all = embedded_harness();
    for (const char* header : {"common/clock.cuh", "common/peers.cuh", "common/random.cuh"})
      all.merge(reachable_sources(embedded_templates(), header));
    return all;
  }();
  return {digest(digest_of(files) + std::to_string(arch)), arch, "", "harness.cu", &files};
}

Harness::Harness(const Cubin& cubin)
    : fill_(load_kernel(cubin, "fill")),
      compare_(load_kernel(cubin, "compare")),
      add_checksum_(load_kernel(cubin, "add_checksum")),
      ordinary_(load_kernel(cubin, "ordinary")),
      watch_(load_kernel(cubin, "watch")),
      meet_peers_(load_kernel(cubin, "meet_peers")) {
  filler_.fill(0, stream());
}

template <class... Arguments>
void Harness::launch(CUkernel kernel, std::int64_t items, Arguments... arguments) const {
  constexpr unsigned kThreads = 256;
  const auto blocks = static_cast<unsigned>(std::clamp<std::int64_t>(items / kThreads, 1, 2048));
  const CUlaunchConfig config{blocks, 1, 1, kThreads, 1, 1, 0, stream(), nullptr, 0};
  std::array<void*, sizeof...(Arguments) + 1> pointers{&arguments...};
  WT_CUDA(cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), pointers.data(), nullptr));
}

void Harness::fill(CUdeviceptr data, Dtype dtype, std::int64_t count, std::int64_t width, std::int64_t pitch,
                   std::uint64_t seed, std::optional<std::array<double, 2>> uniform) const {
  const auto [low, high] = uniform.value_or(std::array{1., 0.});
  launch(fill_, count, data, dtype, count, width, pitch, seed, low, high);
}

Harness::Findings Harness::compare(const Comparison& what, std::int64_t first, std::int64_t end) const {
  result_.fill(0, stream());
  launch(compare_, end - first, what.data, what.before, what.expected, what.dtype, first, end, what.leniency,
         result_.address());
  return result_.read<Findings>(stream());
}

std::uint64_t Harness::checksum(std::span<const std::pair<CUdeviceptr, std::size_t>> ranges) const {
  result_.fill(0, stream());
  for (const auto& [address, bytes] : ranges) {
    const auto count = static_cast<std::int64_t>(bytes / 16);
    launch(add_checksum_, count, address, count, result_.address());
  }
  return result_.read<std::uint64_t>(stream());
}

// It reads, since lines that were written would go back to DRAM during the timed work.
void Harness::flush_l2() const {
  constexpr std::int64_t kCount = kColdBytes / 16;
  launch(add_checksum_, kCount, filler_.address(), kCount, result_.address());
}

void Harness::launch_ordinary_kernel() const { launch(ordinary_, 1); }

double Harness::longest_gap_us(double duration_us) const {
  launch(watch_, 1, static_cast<std::uint64_t>(duration_us * 1e3), result_.address());
  return static_cast<double>(result_.read<std::uint64_t>(stream())) / 1e3;
}

void Harness::meet_peers(const Values& call) const {
  std::array<std::int64_t, slot::kCommunicator - slot::kOwnRank> peers{};
  std::copy_n(&call[slot::kOwnRank], peers.size(), peers.begin());
  launch(meet_peers_, 1, peers);
}

double Harness::elapsed_us(const std::function<void()>& enqueue) const {
  WT_CUDA(cuEventRecord(start_.get(), stream()));
  enqueue();
  WT_CUDA(cuEventRecord(stop_.get(), stream()));
  WT_CUDA(cuStreamSynchronize(stream()));
  float milliseconds = 0;
  WT_CUDA(cuEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
  return milliseconds * 1e3;
}

}  // namespace wt
