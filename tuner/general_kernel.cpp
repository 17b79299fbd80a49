#include "tuner/general_kernel.hpp"

#include "base/error.hpp"

namespace wt {
namespace {

constexpr std::size_t kMostAttempts = 16;

// Templates and configs, as text.
std::set<std::pair<std::string, std::string>> known_failures(const Examiner& examiner) {
  const ProblemKey& own = examiner.key();
  const std::string options = options_text(examiner.operation(), examiner.task().problem.options);
  return examiner.store().read([&](const Cache& cache) {
    std::set<std::pair<std::string, std::string>> failures;
    for (const ProblemKey& key : cache.measured_problems()) {
      if (key.gpu != own.gpu || key.op != own.op || !key.problem.ends_with(options)) continue;
      for (const Measurement& one : cache.measurements(key)) {
        const bool is_bad = one.verdict.outcome == Outcome::kWrong || one.verdict.outcome == Outcome::kFault;
        if (is_bad && one.revision == examiner.operation().revision) failures.emplace(one.template_name, one.config);
      }
    }
    return failures;
  });
}

Verdict verdict_on(Examiner& examiner, Candidates& candidates, const Config& config) {
  const auto place = candidates.find(config);
  if (place && candidates.verdicts.contains(*place)) return candidates.verdicts[*place];
  Verdict verdict = examiner.screen(config, 0);  // one sample, since its time hardly matters
  if (place) candidates.verdicts[*place] = verdict;
  return verdict;
}

}  // namespace

std::optional<Config> standing_general_config(const Examiner& examiner) {
  const Operation& operation = examiner.operation();
  const Options& options = examiner.task().problem.options;
  const Gpu& gpu = examiner.key().gpu;
  std::optional<Config> config = fallback_config(operation, options, gpu);
  const auto stored = examiner.store().read([&](const Cache& cache) {
    return cache.winner({gpu, operation.name, options_text(operation, options)}, true);
  });
  const auto offered = stored ? if_offered(operation, *stored) : std::nullopt;
  if (offered && offered->record.origin == Origin::kMeasured) config = offered->config;
  Values values = examiner.values();
  return config && broken_requirement(operation, *config, values) == nullptr ? config : std::nullopt;
}

std::optional<GeneralKernel> verify_general_kernel(Examiner& examiner, Candidates& candidates, const Config& standing) {
  const Operation& operation = examiner.operation();
  const auto verified = [&](const Config& config) {
    ResolvedWinner winner = make_fallback(operation, examiner.key().gpu, examiner.task().problem.options, config);
    winner.record.origin = Origin::kMeasured;
    return GeneralKernel{winner, config != standing};
  };
  const Verdict verdict = verdict_on(examiner, candidates, standing);
  if (verdict.outcome == Outcome::kOk) return verified(standing);
  if (verdict.outcome == Outcome::kTimeout) return std::nullopt;

  // The search may have passed over the general templates, so configs that it did not measure come after its own.
  std::vector<std::size_t> order = candidates.ranking();
  for (std::size_t candidate = 0; candidate < candidates.configs.size(); ++candidate) {
    if (!candidates.verdicts.contains(candidate)) order.push_back(candidate);
  }
  const auto failures = known_failures(examiner);
  std::size_t attempts = 0;
  for (const std::size_t candidate : order) {
    const Config& config = candidates.configs[candidate];
    const Template& kernel = template_of(operation, config);
    if (!kernel.is_general || failures.contains({kernel.name, config_text(operation, config)})) continue;
    if (verdict_on(examiner, candidates, config).outcome == Outcome::kOk) return verified(config);
    if (++attempts == kMostAttempts) break;
  }
  reject("no general config works, so calls of other shapes could fail; {}",
         rejection_text(operation, standing, verdict));
}

}  // namespace wt
