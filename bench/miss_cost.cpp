// What recording misses adds to a whole launch through libruntime, on a stream that the driver is asked about.
// Name a folder in memory, such as /dev/shm/misses: waiting for a disk between the turns would disturb them.
#include <algorithm>
#include <chrono>
#include <random>
#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "tuner/cuda_handles.hpp"
#include "tuner/paired_times.hpp"

namespace wt {
namespace {

constexpr std::int64_t kBurst = 128;  // short enough for the driver's queue
constexpr int kRounds = 1401;
constexpr int kSpread = 37;  // ranks on either side of the median, for 95% confidence

// The last arm makes only the driver call that recording needs.
enum Arm { kPlain, kRecording, kAskingTheDriver };

struct Launches {
  warptune::Operation gemm = warptune::Table().prepare("gemm");
  Stream stream = make_stream();
  DeviceBuffer x{1 << 20}, w{2 << 20}, y{1 << 20};

  // Of each of `count` launches, with so many shapes in turn.
  [[nodiscard]] double nanoseconds(std::int64_t count, std::int64_t shapes, Arm arm) const {
    CUstreamCaptureStatus status{};
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t i = 0; i < count; ++i) {
      if (arm == kAskingTheDriver) WT_CUDA(cuStreamIsCapturing(stream.get(), &status));
      launch(1 + i % shapes % 8, 8 + i % shapes / 8 * 8);
    }
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    WT_CUDA(cuStreamSynchronize(stream.get()));
    return time.count() / static_cast<double>(count);
  }

  void launch(std::int64_t m, std::int64_t n) const {
    using warptune::tensor;
    gemm.launch({tensor("x", x.pointer(), WARPTUNE_BF16, {m, 64}), tensor("w", w.pointer(), WARPTUNE_BF16, {n, 64}),
                 tensor("y", y.pointer(), WARPTUNE_BF16, {m, n})},
                stream.get());
  }
};

std::string excess(std::vector<double> times, const std::vector<double>& plain) {
  std::ranges::transform(times, plain, times.begin(), std::minus());
  std::ranges::sort(times);
  return fmt::format("{:.0f} ns ({:.0f} to {:.0f})", median(times), times[kRounds / 2 - kSpread],
                     times[kRounds / 2 + kSpread]);
}

// The arms take turns in shuffled order, after a warm-up of uneven length, so that none always follows the writing of
// the record or meets the driver's periodic work.
void compare(const std::string& folder) {
  use_device(0);
  const Launches launches;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::array arms{kPlain, kRecording, kAskingTheDriver};
  for (const std::int64_t shapes : {std::int64_t{1}, kBurst}) {
    std::array<std::vector<double>, arms.size()> times;
    for (int round = 0; round < kRounds; ++round) {
      std::ranges::shuffle(arms, random);
      for (const Arm arm : arms) {
        if (arm == kRecording) warptune::record_misses(folder);
        static_cast<void>(launches.nanoseconds(kBurst + static_cast<std::int64_t>(random() % 32), shapes, arm));
        times[arm].push_back(launches.nanoseconds(kBurst, shapes, arm));
        if (arm == kRecording) warptune::stop_recording_misses();
      }
    }
    fmt::print("{} shapes in turn: {:.0f} ns a launch; recording adds {}, and cuStreamIsCapturing alone {}\n", shapes,
               median(times[kPlain]), excess(times[kRecording], times[kPlain]),
               excess(times[kAskingTheDriver], times[kPlain]));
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
