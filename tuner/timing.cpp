#include "tuner/timing.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <thread>
#include <utility>

namespace wt {

Timer::Timer(const Workbench& bench, const Operation& operation, const Gpu& gpu, IdleWatch* watch)
    : bench_(bench), watch_(watch) {
  const Values call = bench.call(0);
  const double flops_per_us = peak_flops_per_us(operation, call, gpu);
  if (flops_per_us > 0) arithmetic_us_ = static_cast<double>(operation.flops(call)) / flops_per_us;
}

Timer::Replay Timer::record(const Launcher& launch, double total_us, double guess_us, double most_calls) const {
  // Back-to-back calls overlap by a few microseconds, which no longer shows in a long one.
  const double least = guess_us > 1000 ? 1 : guess_us > 200 ? 2 : 3;
  const std::size_t calls =
      std::min(static_cast<std::size_t>(std::clamp(total_us / guess_us, least, most_calls)), bench_.copies());
  CUstream stream = bench_.harness().stream();
  return {calls, instantiate_graph(stream, [&] {
            for (std::size_t i = 0; i < calls; ++i) launch(bench_.call(i), stream);
          })};
}

double Timer::sample_us(Replay& replay, bool rests) const {
  constexpr double kRestPerArithmetic = 1.5;
  constexpr double kLeastRestUs = 100;  // the flush is about as long
  const Harness& harness = bench_.harness();
  if (!std::exchange(replay.is_uploaded, true)) WT_CUDA(cuGraphUpload(replay.graph.get(), harness.stream()));
  const auto replay_us = [&] {
    // The flush also keeps the GPU busy while the host enqueues, so that the host's latency stays off the clock.
    harness.flush_l2();
    return harness.elapsed_us([&] { WT_CUDA(cuGraphLaunch(replay.graph.get(), harness.stream())); });
  };
  const double total_us = watch_ != nullptr ? watch_->undisturbed_us(harness, replay_us) : replay_us();
  const auto calls = static_cast<double>(replay.calls);
  const double rest_us = kRestPerArithmetic * std::min(arithmetic_us_ * calls, total_us) - kLeastRestUs;
  if (rests && rest_us > 0) std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(rest_us));
  return total_us / calls;
}

Timer::Replay Timer::record_quick(const Launcher& launch, double guess_us) const {
  return record(launch, 400, guess_us, 32);
}

double Timer::rough_us(const Launcher& launch, double guess_us) const {
  Replay replay = record_quick(launch, guess_us);
  return sample_us(replay);
}

double Timer::quick_us(Replay& replay, double cutoff_us) const {
  constexpr double kAgreement = 0.005;
  const double first = sample_us(replay);
  if (first > cutoff_us) return first;
  const double second = sample_us(replay);
  return std::abs(first - second) <= kAgreement * first ? (first + second) / 2
                                                        : median({first, second, sample_us(replay)});
}

std::vector<double> Timer::careful_us(const std::vector<Launcher>& arms, double guess_us, int rounds) const {
  constexpr double kWantedError = 0.003;
  std::vector<Replay> replays;
  replays.reserve(arms.size());
  for (const Launcher& arm : arms) replays.push_back(record(arm, 1000, guess_us, 128));

  std::vector<std::size_t> order(arms.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand random(arms.size());
  std::vector<Sample> samples;
  for (int batch = 1;; ++batch) {
    for (int round = 0; round < rounds; ++round) {
      if (arms.size() > 2) std::ranges::shuffle(order, random);
      for (const std::size_t arm : order) samples.push_back({arm, sample_us(replays[arm])});
    }
    const PairedTimes times = fit_paired_times(samples, arms.size());
    if (times.error <= kWantedError || batch == 4) return times.us;
  }
}

std::vector<double> Timer::sustained_us(const std::vector<Launcher>& arms, double guess_us) const {
  constexpr double kBusyUs = 250'000;  // of which the second half counts
  std::vector<Replay> replays;
  replays.reserve(arms.size());
  for (const Launcher& arm : arms) replays.push_back(record(arm, 2500, guess_us, 128));
  std::vector<Sample> samples;
  for (double busy_us = 0; busy_us < kBusyUs || samples.size() < 6 * arms.size();) {
    const std::size_t arm = samples.size() % arms.size();
    samples.push_back({arm, sample_us(replays[arm], false)});
    busy_us += samples.back().us * static_cast<double>(replays[arm].calls) + 100;
  }
  return fit_paired_times({samples.begin() + std::ssize(samples) / 2, samples.end()}, arms.size()).us;
}

}  // namespace wt
