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

  // The flush also keeps the GPU busy while the host enqueues, so that the host's latency stays off the clock.
  [[nodiscard]] double sample_us() const {
    harness_.flush_l2();
    const double total_us = harness_.elapsed_us([&] { WT_CUDA(cuGraphLaunch(graph_.get(), harness_.stream())); });
    return total_us / static_cast<double>(calls_);
  }

 private:
  const Harness& harness_;
  std::size_t calls_;
  Graph graph_;
};

std::size_t calls_in(const Workbench& bench, double total_us, double call_us, double most) {
  // Back-to-back calls overlap by a few microseconds, which no longer shows in a long one.
  const double least = call_us > 1000 ? 1 : call_us > 200 ? 2 : 3;
  return std::min(static_cast<std::size_t>(std::clamp(total_us / call_us, least, most)), bench.copies());
}

}  // namespace

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

double screen_us(const Workbench& bench, const Launcher& launch, double rough_us, double cutoff_us) {
  const Replay replay(bench, launch, calls_in(bench, 400, rough_us, 32));
  std::vector<double> samples;
  while (samples.empty() || (samples.size() < 3 && samples[0] <= cutoff_us)) {
    samples.push_back(replay.sample_us());
  }
  return median(samples);
}

std::vector<double> interleaved_us(const Workbench& bench, const std::vector<Launcher>& arms, double rough_us,
                                   int rounds) {
  std::vector<Replay> replays;
  replays.reserve(arms.size());
  for (const Launcher& arm : arms) replays.emplace_back(bench, arm, calls_in(bench, 1500, rough_us, 128));

  std::vector<std::vector<double>> samples(arms.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < arms.size(); ++turn) {
      const std::size_t arm = (turn + round) % arms.size();
      samples[arm].push_back(replays[arm].sample_us());
    }
  }
  std::vector<double> medians;
  std::ranges::transform(samples, std::back_inserter(medians), median);
  return medians;
}

}  // namespace wt
