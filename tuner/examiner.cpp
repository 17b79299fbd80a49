#include "tuner/examiner.hpp"

#include <algorithm>

#include "tuner/harness.hpp"

namespace wt {

Examiner::Examiner(Store& store, Measurer& measurer, Task task, const Gpu& gpu)
    : store_(store),
      measurer_(measurer),
      task_(std::move(task)),
      key_{gpu, operation().name, problem_text(operation(), task_.problem)},
      values_(problem_values(operation(), task_.problem, gpu)),
      harness_(store.cubin(harness_job(gpu.arch))),
      reference_(store.cubin(compile_job(operation(), operation().reference, values_))) {}

void Examiner::await_reference() const {
  static_cast<void>(harness_.get());
  static_cast<void>(reference_.get());
}

Measurer& Examiner::loaded_measurer() {
  if (!is_loaded_) measurer_.set_problem(operation(), task_.problem, harness_.get(), reference_.get());
  is_loaded_ = true;
  return measurer_;
}

Verdict Examiner::screen(const Config& config, double best_us, const std::function<void()>& meanwhile) {
  const CubinFuture code = cubin(config);
  std::optional<Verdict> verdict = compile_failure(code);
  if (!verdict) verdict = loaded_measurer().screen({config, &code.get()}, best_us, meanwhile);
  record(config, *verdict);
  return *verdict;
}

FinalTimes Examiner::compare(const std::vector<Config>& configs, double rough_us, bool with_baseline) {
  std::vector<CubinFuture> cubins;
  std::ranges::transform(configs, std::back_inserter(cubins), [&](const Config& config) { return cubin(config); });
  std::vector<Contender> contenders;
  contenders.reserve(configs.size());
  for (std::size_t i = 0; i < configs.size(); ++i) contenders.push_back({configs[i], &cubins[i].get()});
  FinalTimes finals = loaded_measurer().compare(contenders, rough_us, with_baseline);
  for (std::size_t i = 0; i < configs.size(); ++i) {
    if (finals.verdicts[i].outcome != Outcome::kOk) record(configs[i], finals.verdicts[i]);
  }
  return finals;
}

std::optional<Challenger> Examiner::challenge(const Config& config, double rough_us) {
  const CubinFuture code = cubin(config);
  return loaded_measurer().challenge({config, &code.get()}, rough_us);
}

void Examiner::record(const Config& config, const Verdict& verdict) {
  constexpr Seconds kSaveInterval{0.5};
  unsaved_.push_back({fingerprint(operation(), config, values_), compiler_version(), operation().revision,
                      template_of(operation(), config).name, config_text(operation(), config), verdict});
  const bool was_costly = verdict.outcome == Outcome::kFault || verdict.outcome == Outcome::kTimeout;
  if (was_costly || std::chrono::steady_clock::now() - saved_at_ > kSaveInterval) save();
}

void Examiner::save() {
  store_.save(key_, std::exchange(unsaved_, {}));
  saved_at_ = std::chrono::steady_clock::now();
}

}  // namespace wt
