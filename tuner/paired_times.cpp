#include "tuner/paired_times.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace wt {
namespace {

constexpr int kSweeps = 40;
constexpr double kTimerNoise = 0.003;

double log_of(const Sample& sample) { return std::log(std::max(sample.us, 1e-3)); }

// Least absolute deviations, by reweighting: a pair that straddles a step of the clock counts for little.
std::vector<double> fit_logs(const std::vector<Sample>& samples, std::size_t arms) {
  std::vector<double> logs(arms);
  for (const Sample& sample : samples) logs[sample.arm] = log_of(sample);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (std::size_t arm = 0; arm < arms; ++arm) {
      double sum = 0;
      double weights = 0;
      for (std::size_t i = 1; i < samples.size(); ++i) {
        if ((samples[i - 1].arm == arm) == (samples[i].arm == arm)) continue;
        const auto& [own, other] =
            samples[i].arm == arm ? std::tie(samples[i], samples[i - 1]) : std::tie(samples[i - 1], samples[i]);
        const double wanted = logs[other.arm] + log_of(own) - log_of(other);
        const double weight = sweep < kSweeps / 4 ? 1 : 1 / std::max(std::abs(wanted - logs[arm]), kTimerNoise);
        sum += weight * wanted;
        weights += weight;
      }
      if (weights > 0) logs[arm] = sum / weights;
    }
  }
  return logs;
}

}  // namespace

double median(std::vector<double> samples) {
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle);
  return *middle;
}

PairedTimes fit_paired_times(const std::vector<Sample>& samples, std::size_t arms) {
  const std::vector<double> logs = fit_logs(samples, arms);
  std::vector<double> levels;
  levels.reserve(samples.size());
  for (const Sample& sample : samples) levels.push_back(log_of(sample) - logs[sample.arm]);
  const double level = median(levels);

  PairedTimes times;
  for (const double log : logs) times.us.push_back(std::exp(log + level));
  const auto count = static_cast<double>(samples.size());
  for (std::size_t i = 1; i < levels.size(); ++i) times.error += std::abs(levels[i] - levels[i - 1]) / count;
  times.error /= std::sqrt(count / static_cast<double>(arms));
  return times;
}

}  // namespace wt
