#include "tuner/finalists.hpp"

#include <algorithm>

namespace wt {
namespace {

constexpr std::size_t kLeastFinalists = 3;
constexpr std::size_t kMostFinalists = 8;
constexpr double kWithinReach = 1.02;  // times the best quick time

std::vector<std::size_t> choose_finalists(const Candidates& candidates) {
  const auto time_of = [&](std::size_t candidate) { return candidates.verdicts.at(candidate).time_us; };
  std::vector<std::size_t> finalists;
  for (const std::size_t candidate : candidates.ranking()) {
    const bool is_close =
        finalists.size() < kLeastFinalists || time_of(candidate) <= kWithinReach * time_of(finalists[0]);
    if ((is_close && finalists.size() < kMostFinalists) || candidate == candidates.usual ||
        candidate == candidates.incumbent)
      finalists.push_back(candidate);
  }
  return finalists;
}

}  // namespace

std::optional<std::size_t> pick_winner(const std::vector<Verdict>& finals, const std::vector<std::size_t>& favoured) {
  constexpr double kTie = 1.002;
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < finals.size(); ++i) {
    if (finals[i].outcome == Outcome::kOk && (!best || finals[i].time_us < finals[*best].time_us)) best = i;
  }
  if (!best) return std::nullopt;
  for (const std::size_t i : favoured) {
    if (finals[i].outcome == Outcome::kOk && finals[i].time_us <= kTie * finals[*best].time_us) return i;
  }
  return best;
}

std::optional<ResolvedWinner> hold_finals(Examiner& examiner, Candidates& candidates, bool with_baseline) {
  for (auto finalists = choose_finalists(candidates); !finalists.empty(); finalists = choose_finalists(candidates)) {
    std::vector<Config> configs;
    std::ranges::transform(finalists, std::back_inserter(configs),
                           [&](std::size_t one) { return candidates.configs[one]; });
    const FinalTimes finals = examiner.compare(configs, candidates.verdicts[finalists[0]].time_us, with_baseline);

    std::vector<std::size_t> favoured;
    double default_us = 0;
    for (std::size_t i = 0; i < finalists.size(); ++i) {
      const Verdict& verdict = finals.verdicts[i];
      if (verdict.outcome != Outcome::kOk) candidates.verdicts[finalists[i]] = verdict;
      if (finalists[i] == candidates.incumbent) favoured.insert(favoured.begin(), i);
      if (finalists[i] == candidates.usual) favoured.push_back(i);
      if (finalists[i] == candidates.usual && verdict.outcome == Outcome::kOk) default_us = verdict.time_us;
    }
    const auto best = pick_winner(finals.verdicts, favoured);
    if (!best) continue;
    ResolvedWinner winner =
        make_winner(examiner.operation(), examiner.key().gpu, examiner.task().problem, configs[*best]);
    winner.record.origin = Origin::kMeasured;
    winner.record.time_us = finals.verdicts[*best].time_us;
    winner.record.default_us = default_us;
    winner.record.baseline_us = finals.baseline_us;
    return winner;
  }
  return std::nullopt;
}

}  // namespace wt
