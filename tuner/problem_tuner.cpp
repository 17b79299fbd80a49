#include "tuner/problem_tuner.hpp"

#include "base/error.hpp"
#include "runtime/library_call.hpp"
#include "tuner/exploration.hpp"
#include "tuner/finalists.hpp"
#include "tuner/general_kernel.hpp"

namespace wt {
namespace {

// The library costs host time and memory, and ties the table to its version, so it must win clearly.
constexpr double kLibraryMargin = 0.99;

void let_library_compete(Examiner& examiner, ResolvedWinner& winner) {
  Winner& record = winner.record;
  const bool is_near = record.baseline_us > 0 && record.baseline_us < record.time_us;
  if (!is_near || !library_competes(examiner.operation(), examiner.values())) return;
  const auto challenger = examiner.challenge(winner.config, record.time_us);
  if (!challenger || challenger->ratio >= kLibraryMargin) return;
  record.library = challenger->name;
  record.library_us = challenger->ratio * record.time_us;
}

void count_rejections(const Operation& operation, const Candidates& candidates, TuneResult& result) {
  for (const auto& [candidate, verdict] : candidates.verdicts) {
    if (verdict.outcome != Outcome::kOk && result.rejected++ == 0)
      result.first_rejection = rejection_text(operation, candidates.configs[candidate], verdict);
  }
}

void search_and_decide(Examiner& examiner, const TuneSettings& settings, const std::vector<Config>& hints,
                       const Allowance& allowance, Progress& progress, TuneResult& result) {
  const Operation& operation = examiner.operation();
  const std::optional<Config> standing = standing_general_config(examiner);
  if (standing) static_cast<void>(examiner.cubin(*standing));
  const auto patterns = settings.only ? parse_config_patterns(operation, *settings.only) : std::vector<ConfigPattern>();
  Candidates candidates = gather_candidates(examiner, hints, patterns, settings.deadline);
  result.space = candidates.configs.size();
  result.measured = explore(examiner, candidates, allowance, progress);

  std::optional<ResolvedWinner> winner = hold_finals(examiner, candidates, settings.times_baseline);
  const auto general = winner && standing ? verify_general_kernel(examiner, candidates, *standing) : std::nullopt;
  count_rejections(operation, candidates, result);
  if (!winner) reject("all {} candidates were rejected; the first was {}", result.rejected, result.first_rejection);
  if (settings.library_competes) let_library_compete(examiner, *winner);

  const bool covers_space = candidates.verdicts.size() == candidates.configs.size();
  const std::size_t budget =
      covers_space ? Budget::kUnlimited : std::max(allowance.promised, candidates.verdicts.size());
  winner->record.budget = settings.only ? 0 : static_cast<std::int64_t>(budget);
  std::vector<ResolvedWinner> winners{*winner};
  if (general) winners.push_back(general->winner);
  examiner.save();
  using enum Store::Merge;
  result.winner = examiner.store().install(operation, winners, kReplace,
                                           general && general->is_replacement ? kReplace : kKeepBetter)[0];
}

}  // namespace

void tune_problem(Examiner& examiner, const TuneSettings& settings, const std::vector<Config>& hints,
                  const Allowance& allowance, Progress& progress, TuneResult& result) {
  try {
    search_and_decide(examiner, settings, hints, allowance, progress, result);
  } catch (...) {
    examiner.save();
    throw;
  }
}

}  // namespace wt
