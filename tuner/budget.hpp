#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "tuner/task.hpp"

namespace wt {

// What one problem's search may spend. It stops at whichever it reaches first.
struct Allowance {
  std::size_t evaluations = 0;
  std::optional<std::chrono::steady_clock::time_point> until;
};

// Shares a run's budget among its problems. One that is called more gets more, but none gets less than a quarter of
// the typical share or more than four times it.
class Budget {
 public:
  static constexpr std::size_t kUnlimited = 0x7fffffff;

  // `evaluations` is for a problem with the typical number of calls. `seconds` is for the whole run, from now.
  Budget(const std::vector<Task>& tasks, std::size_t evaluations, std::optional<double> seconds);

  [[nodiscard]] std::size_t evaluations(const Task& task) const;

  // Call `expect` for every task that needs tuning, and then `take` as each one starts on one of `lanes` that run side
  // by side.
  void expect(const Task& task) { weight_left_ += weight(task); }
  Allowance take(const Task& task, std::size_t lanes, std::chrono::steady_clock::time_point now);

 private:
  [[nodiscard]] double weight(const Task& task) const;

  std::size_t evaluations_;
  std::optional<std::chrono::steady_clock::time_point> end_;
  double typical_calls_ = 1;
  double weight_left_ = 0;
};

}  // namespace wt
