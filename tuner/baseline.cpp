#include "tuner/baseline.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "tuner/timing.hpp"

namespace wt {

std::optional<Launcher> best_baseline(const Operation& operation, Workbench& bench, double rough_us) {
  // Some algorithms round partial sums to the output's type. They still compete: this only catches a wrong call.
  constexpr double kLeniency = 256;
  constexpr double kClose = 1.08;
  constexpr std::size_t kMostRetimed = 4;
  if (!operation.baseline) return std::nullopt;
  std::multimap<double, Launcher> screened;
  for (const Launcher& algorithm : cublaslt_algorithms(operation, bench.call(0))) {
    try {
      if (!bench.verify(algorithm, kLeniency).empty()) continue;
    } catch (const Error&) {
      continue;
    }
    screened.emplace(screen_us(bench, algorithm, rough_us, 0), algorithm);
  }
  if (screened.empty()) return std::nullopt;
  std::vector<Launcher> close;
  for (const auto& [time_us, algorithm] : screened) {
    if (close.size() < kMostRetimed && time_us <= kClose * screened.begin()->first) close.push_back(algorithm);
  }
  if (close.size() == 1) return close[0];
  const auto times = interleaved_us(bench, close, screened.begin()->first, 3);
  return close[std::ranges::min_element(times) - times.begin()];
}

}  // namespace wt
