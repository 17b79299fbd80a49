#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <vector>

#include "tuner/schedule.hpp"
#include "tuner/task.hpp"

namespace wt {

// What one problem's search may spend. It stops at whichever it reaches first.
struct Allowance {
  Effort effort;
  std::optional<std::chrono::steady_clock::time_point> until;
  std::size_t promised = 0;  // the budget that its winner will count as having had
};

// Shares a run's budget among its problems. One that is called more gets more, but none gets less than a quarter of
// the typical share or more than four times it.
class Budget {
 public:
  static constexpr std::size_t kUnlimited = 0x7fffffff;

  // `evaluations` is for a problem with the typical number of calls. `seconds` is for the whole run, from now. With no
  // `evaluations` it chooses an effort itself.
  Budget(const std::vector<Task>& tasks, std::optional<std::size_t> evaluations, std::optional<double> seconds);

  [[nodiscard]] std::size_t evaluations(const Task& task) const;

  // Call `expect` for every task that needs tuning, and then `take` as each one starts on one of `lanes` that run side
  // by side.
  void expect(const Task& task);
  Allowance take(const Task& task, std::size_t lanes, std::chrono::steady_clock::time_point now);

 private:
  [[nodiscard]] double weight(const Task& task) const;

  double take_compiler_seconds(const Task& task);

  std::optional<std::size_t> evaluations_;
  std::optional<std::chrono::steady_clock::time_point> end_;
  double typical_calls_ = 1;
  double weight_left_ = 0;
  std::size_t expected_ = 0;
  std::map<std::pair<const Operation*, Options>, double> taken_;  // problems that share their cubins
};

}  // namespace wt
