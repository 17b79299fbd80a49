#include "tuner/budget.hpp"

#include <algorithm>
#include <cmath>

namespace wt {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kUsualEvaluations = 200;
constexpr double kUsualPatience = 64;
constexpr double kUsualCompilerSeconds = 24;
// The GPU mostly waits for compilers in a run of fewer problems, so those get as many evaluations in all.
constexpr double kBusyProblems = 3;

double calls_of(const Task& task) { return static_cast<double>(std::max<std::int64_t>(task.calls, 1)); }

}  // namespace

Budget::Budget(const std::vector<Task>& tasks, std::optional<std::size_t> evaluations, std::optional<double> seconds)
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
  return static_cast<std::size_t>(
      std::ceil(static_cast<double>(evaluations_.value_or(kUsualEvaluations)) * weight(task)));
}

void Budget::expect(const Task& task) {
  weight_left_ += weight(task);
  ++expected_;
}

// Each problem finds more of its cubins there, so n of them get only n^(2/3) times as much as one.
double Budget::take_compiler_seconds(const Task& task) {
  if (evaluations_ == kUnlimited) return INFINITY;
  const double earlier = taken_[{task.operation.get(), task.problem.options}]++;
  const double scale = static_cast<double>(evaluations(task)) / kUsualEvaluations;
  return kUsualCompilerSeconds * scale * (std::pow(earlier + 1, 2. / 3) - std::pow(earlier, 2. / 3));
}

Allowance Budget::take(const Task& task, std::size_t lanes, Clock::time_point now) {
  const double share = std::min(weight(task) * static_cast<double>(lanes) / weight_left_, 1.);
  weight_left_ -= weight(task);
  Allowance allowance{.effort = {evaluations(task), take_compiler_seconds(task), !evaluations_},
                      .promised = end_ ? 0 : evaluations(task)};
  if (end_) allowance.until = now + std::chrono::duration_cast<Clock::duration>((*end_ - now) * share);
  if (!evaluations_) {
    const double factor = std::clamp(kBusyProblems / static_cast<double>(expected_), 1., kBusyProblems);
    allowance.effort.evaluations = static_cast<std::size_t>(factor * static_cast<double>(evaluations(task)));
    if (factor == 1) allowance.effort.patience = static_cast<std::size_t>(kUsualPatience * std::max(weight(task), 1.));
  }
  return allowance;
}

}  // namespace wt
