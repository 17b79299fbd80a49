// What recording misses adds to a whole launch through libruntime, on a stream that the driver is asked about.
// Name a folder in memory, such as /dev/shm/misses: waiting for a disk between the turns would disturb them.
#include <algorithm>
#include <chrono>
#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "tuner/cuda_handles.hpp"
#include "tuner/paired_times.hpp"

namespace wt {
namespace {

constexpr std::int64_t kBurst = 128;  // short enough for the driver's queue
constexpr int kRounds = 1001;
constexpr int kSpread = 31;  // ranks on either side of the median, for 95% confidence

struct Launches {
  warptune::Operation gemm = warptune::Table().prepare("gemm");
  Stream stream = make_stream();
  DeviceBuffer x{1 << 20}, w{2 << 20}, y{1 << 20};

  // With so many shapes in turn. The first burst only warms the processor's caches.
  [[nodiscard]] double nanoseconds(std::int64_t shapes) const {
    std::chrono::duration<double, std::nano> time{};
    for (int burst = 0; burst < 2; ++burst) {
      const auto start = std::chrono::steady_clock::now();
      for (std::int64_t i = 0; i < kBurst; ++i) launch(1 + i % shapes % 8, 8 + i % shapes / 8 * 8);
      time = std::chrono::steady_clock::now() - start;
      WT_CUDA(cuStreamSynchronize(stream.get()));
    }
    return time.count() / kBurst;
  }

  void launch(std::int64_t m, std::int64_t n) const {
    using warptune::tensor;
    gemm.launch({tensor("x", x.pointer(), WARPTUNE_BF16, {m, 64}), tensor("w", w.pointer(), WARPTUNE_BF16, {n, 64}),
                 tensor("y", y.pointer(), WARPTUNE_BF16, {m, n})},
                stream.get());
  }
};

void compare(const std::string& folder) {
  use_device(0);
  const Launches launches;
  for (const std::int64_t shapes : {std::int64_t{1}, kBurst}) {
    std::vector<double> plain;
    std::vector<double> extra;
    for (int round = 0; round < kRounds; ++round) {
      plain.push_back(launches.nanoseconds(shapes));
      warptune::record_misses(folder);
      extra.push_back(launches.nanoseconds(shapes) - plain.back());
      warptune::stop_recording_misses();
    }
    std::ranges::sort(extra);
    fmt::print("{} shapes in turn: {:.0f} ns a launch; recording adds {:.0f} ns ({:.0f} to {:.0f})\n", shapes,
               median(plain), median(extra), extra[kRounds / 2 - kSpread], extra[kRounds / 2 + kSpread]);
  }
}

}  // namespace
}  // namespace wt

int main(int count, char** words) {
  try {
    if (count != 2) wt::reject("usage: miss_cost FOLDER");
    wt::compare(words[1]);
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}
