#pragma once

#include "kernels/launch_plan.hpp"
#include "tuner/cuda_handles.hpp"
#include "tuner/footprint.hpp"

namespace wt {

CompileJob harness_job(int arch);

// A stream on the current device, and the kernels of harness/harness.cu, which documents them.
class Harness {
 public:
  struct Findings {
    std::uint64_t wrong, last_wrong;
    std::uint64_t strayed, last_strayed;
    double got, expected, slack;
  };

  struct Comparison {
    CUdeviceptr data, before, expected;
    Dtype dtype;
    double leniency;
  };

  explicit Harness(const Cubin& cubin);

  [[nodiscard]] CUstream stream() const { return stream_.get(); }

  void fill(CUdeviceptr data, Dtype dtype, std::int64_t count, std::int64_t width, std::int64_t pitch,
            std::uint64_t seed, std::optional<std::array<double, 2>> uniform) const;
  [[nodiscard]] Findings compare(const Comparison& what, std::int64_t first, std::int64_t end) const;
  // Of these ranges, each a multiple of 16 bytes.
  [[nodiscard]] std::uint64_t checksum(std::span<const std::pair<CUdeviceptr, std::size_t>> ranges) const;
  void flush_l2() const;
  void launch_ordinary_kernel() const;
  void meet_peers(const Values& call) const;
  [[nodiscard]] double longest_gap_us(double duration_us) const;

  // The time of what `enqueue` puts on the stream.
  double elapsed_us(const std::function<void()>& enqueue) const;

 private:
  template <class... Arguments>
  void launch(CUkernel kernel, std::int64_t items, Arguments... arguments) const;

  Stream stream_ = make_stream();
  Event start_ = make_event();
  Event stop_ = make_event();
  DeviceBuffer result_{sizeof(Findings)};
  DeviceBuffer filler_{kColdBytes};
  CUkernel fill_, compare_, add_checksum_, ordinary_, watch_, meet_peers_;
};

}  // namespace wt
