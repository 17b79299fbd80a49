#include "tuner/baseline.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "tuner/timing.hpp"

namespace wt {

std::optional<Launcher> best_baseline(const Operation& operation, Workbench& bench) {
  // Some algorithms round partial sums to the output's type. They still compete: this only catches a wrong call.
  constexpr double kLeniency = 256;
  if (!operation.baseline) return std::nullopt;
  std::vector<Launcher> working;
  double rough_us = 1e9;
  for (const Launcher& algorithm : cublaslt_algorithms(operation, bench.call(0))) {
    try {
      if (!bench.verify(algorithm, kLeniency).empty()) continue;
    } catch (const Error&) {
      continue;
    }
    working.push_back(algorithm);
    rough_us = std::min(rough_us, screen_us(bench, algorithm, std::min(rough_us, bench.verified_us()), 0));
  }
  if (working.empty()) return std::nullopt;
  const auto times = interleaved_us(bench, working, rough_us, 3);
  return working[std::ranges::min_element(times) - times.begin()];
}

}  // namespace wt
