#include "tuner/trial.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "tuner/harness.hpp"

namespace wt {

Trial::Trial(Store& store, Task task, const Gpu& gpu, const std::vector<ConfigPattern>& patterns)
    : store_(store),
      task_(std::move(task)),
      key_{gpu, task_.operation->name, problem_text(*task_.operation, task_.problem)},
      values_(problem_values(*task_.operation, task_.problem, gpu)) {
  const Operation& operation = *task_.operation;
  check_problem(operation, task_.problem, gpu);
  harness_ = store.cubin(harness_job(gpu.arch));
  reference_ = store.cubin(compile_job(operation, operation.reference, values_));
  std::set<Config> seen;
  std::string complaint;
  for (const ConfigPattern& pattern : patterns) {
    for (const Config& config : expand(operation, pattern, values_)) {
      Values values = values_;
      if (const Constraint* broken = broken_requirement(operation, config, values)) {
        complaint = broken->complaint;
      } else if (seen.insert(config).second) {
        entries_.push_back({config, store.cubin(operation, config, values_), {}});
      }
    }
  }
  if (entries_.empty()) reject("none of the configs can take it; the last breaks: {}", complaint);
}

void Trial::compile() {
  for (Entry& entry : entries_) {
    if (const auto failure = compile_failure(entry.cubin)) entry.verdict = *failure;
  }
  static_cast<void>(harness_.get());
  static_cast<void>(reference_.get());
  store_.save(key_, {});
}

void Trial::measure(Measurer& measurer, bool with_baseline) {
  constexpr std::size_t kRetimed = 8;
  const Operation& operation = *task_.operation;
  measurer.set_problem(operation, task_.problem, harness_.get(), reference_.get());
  double best_us = INFINITY;
  std::vector<Measurement> measurements;
  for (Entry& entry : entries_) {
    check_interrupt();
    if (entry.verdict.outcome == Outcome::kOk)
      entry.verdict = measurer.screen({entry.config, &entry.cubin.get()}, best_us, [] {});
    if (entry.verdict.outcome == Outcome::kOk) best_us = std::min(best_us, entry.verdict.time_us);
    measurements.push_back(make_measurement(operation, entry.config, values_, entry.verdict));
  }
  store_.save(key_, measurements);
  sort();

  std::vector<Contender> leaders;
  for (const Entry& entry : entries_) {
    if (leaders.size() < kRetimed && entry.verdict.outcome == Outcome::kOk)
      leaders.push_back({entry.config, &entry.cubin.get()});
  }
  if (leaders.empty()) return;
  const FinalTimes finals = measurer.compare(leaders, best_us, with_baseline);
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
