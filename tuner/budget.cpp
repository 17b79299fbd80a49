#include "tuner/budget.hpp"

#include <algorithm>
#include <cmath>

namespace wt {
namespace {

using Clock = std::chrono::steady_clock;

double calls_of(const Task& task) { return static_cast<double>(std::max<std::int64_t>(task.calls, 1)); }

}  // namespace

Budget::Budget(const std::vector<Task>& tasks, std::size_t evaluations, std::optional<double> seconds)
    : evaluations_(evaluations) {
  if (seconds)
    end_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(*seconds));
  std::vector<double> calls;
  std::ranges::transform(tasks, std::back_inserter(calls), calls_of);
  std::ranges::sort(calls);
  if (!calls.empty()) typical_calls_ = calls[calls.size() / 2];
}

// Further evaluations gain less and less, so the share grows more slowly than the calls.
double Budget::weight(const Task& task) const {
  return std::clamp(std::sqrt(calls_of(task) / typical_calls_), 0.25, 4.);
}

std::size_t Budget::evaluations(const Task& task) const {
  if (evaluations_ == kUnlimited) return kUnlimited;
  return static_cast<std::size_t>(std::ceil(static_cast<double>(evaluations_) * weight(task)));
}

Allowance Budget::take(const Task& task, std::size_t lanes, Clock::time_point now) {
  const double share = std::min(weight(task) * static_cast<double>(lanes) / weight_left_, 1.);
  weight_left_ -= weight(task);
  if (!end_) return {evaluations(task), std::nullopt};
  return {evaluations(task), now + std::chrono::duration_cast<Clock::duration>((*end_ - now) * share)};
}

}  // namespace wt
