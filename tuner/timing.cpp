#include "tuner/timing.hpp"

#include <algorithm>

namespace wt {
namespace {

class Replay {
 public:
  Replay(const Workbench& bench, const Launcher& launch, std::size_t calls)
      : harness_(bench.harness()), calls_(calls), graph_(capture_graph(harness_.stream(), [&] {
          for (std::size_t i = 0; i < calls; ++i) launch(bench.call(i), harness_.stream());
        })) {}

  void enqueue() const { WT_CUDA(cuGraphLaunch(graph_.get(), harness_.stream())); }

  // Work must already be queued, so that the host's latency stays off the clock.
  [[nodiscard]] double sample_us() const {
    return harness_.elapsed_us([&] { enqueue(); }) / static_cast<double>(calls_);
  }

 private:
  const Harness& harness_;
  std::size_t calls_;
  Graph graph_;
};

std::size_t calls_in(double total_us, double call_us, double least, double most) {
  return static_cast<std::size_t>(std::clamp(total_us / std::max(call_us, 1.), call_us > 5000 ? 1 : least, most));
}

}  // namespace

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

double screen_us(const Workbench& bench, const Launcher& launch, double rough_us, double cutoff_us) {
  const Replay replay(bench, launch, calls_in(400, rough_us, 3, 24));
  std::vector<double> samples;
  while (samples.empty() || (samples.size() < 3 && samples[0] <= cutoff_us)) {
    bench.harness().flush_l2();
    samples.push_back(replay.sample_us());
  }
  return median(samples);
}

std::vector<double> interleaved_us(const Workbench& bench, const std::vector<Launcher>& arms, double rough_us, int rounds) {
  // Whole passes over the copies, so that each replay starts on the one that was used longest ago.
  const std::size_t passes = (calls_in(1000, rough_us, 4, 64) + bench.copies() - 1) / bench.copies();
  std::vector<Replay> replays;
  replays.reserve(arms.size());
  for (const Launcher& arm : arms) replays.emplace_back(bench, arm, passes * bench.copies());

  std::vector<std::vector<double>> samples(arms.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < arms.size(); ++turn) {
      const std::size_t arm = (turn + round) % arms.size();
      replays[arm].enqueue();
      if (!bench.rotation_is_cold()) bench.harness().flush_l2();
      samples[arm].push_back(replays[arm].sample_us());
    }
  }
  std::vector<double> medians;
  std::ranges::transform(samples, std::back_inserter(medians), median);
  return medians;
}

}  // namespace wt
