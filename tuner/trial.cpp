#include "tuner/trial.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace wt {

Trial::Trial(Examiner examiner, const std::vector<ConfigPattern>& patterns) : examiner_(std::move(examiner)) {
  const Operation& operation = examiner_.operation();
  std::set<Config> seen;
  std::string complaint;
  for (const ConfigPattern& pattern : patterns) {
    for (const Config& config : expand(operation, pattern, examiner_.values())) {
      Values values = examiner_.values();
      if (const Constraint* broken = broken_requirement(operation, config, values)) {
        complaint = broken->complaint;
      } else if (seen.insert(config).second) {
        entries_.push_back({config, examiner_.cubin(config), {}});
      }
    }
  }
  if (entries_.empty()) reject("none of the configs can take it; the last breaks: {}", complaint);
}

void Trial::compile() {
  for (Entry& entry : entries_) {
    if (const auto failure = compile_failure(entry.cubin)) entry.verdict = *failure;
  }
  examiner_.await_reference();
  examiner_.save();
}

void Trial::measure(bool with_baseline) {
  constexpr std::size_t kRetimed = 8;
  double best_us = INFINITY;
  for (Entry& entry : entries_) {
    check_interrupt();
    entry.verdict = examiner_.screen(entry.config, best_us);
    if (entry.verdict.outcome == Outcome::kOk) best_us = std::min(best_us, entry.verdict.time_us);
  }
  sort();

  std::vector<Config> leaders;
  for (const Entry& entry : entries_) {
    if (leaders.size() < kRetimed && entry.verdict.outcome == Outcome::kOk) leaders.push_back(entry.config);
  }
  const FinalTimes finals = leaders.empty() ? FinalTimes() : examiner_.compare(leaders, best_us, with_baseline);
  examiner_.save();
  for (std::size_t i = 0; i < leaders.size(); ++i) entries_[i].verdict = finals.verdicts[i];
  baseline_us_ = finals.baseline_us;
  sort();
}

void Trial::sort() {
  std::ranges::stable_sort(entries_, {}, [](const Entry& entry) {
    return entry.verdict.outcome == Outcome::kOk ? entry.verdict.time_us : INFINITY;
  });
}

}  // namespace wt
