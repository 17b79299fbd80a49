#include "tuner/replay.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "base/error.hpp"
#include "tuner/search_space.hpp"

namespace wt {
namespace {

double time_or_infinity(const RecordedConfig& recorded) {
  return recorded.outcome == Outcome::kOk ? recorded.time_us : INFINITY;
}

const Recording& choose_history(const Recording& recording, const std::vector<Recording>& history) {
  if (history.size() == 1) return history[0];
  // Another GPU's before this one's, and then the largest.
  const auto fitness = [&](const Recording& old) {
    return std::tuple(old.op == recording.op && old.problem == recording.problem, old.gpu != recording.gpu,
                      old.configs.size());
  };
  const Recording& best = *std::ranges::max_element(history, {}, fitness);
  if (!std::get<0>(fitness(best))) reject("the history has several problems, and not this one");
  return best;
}

}  // namespace

double ReplayScore::median() const {
  std::vector<double> sorted = fractions;
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

ReplayScore replay(const Recording& recording, std::size_t budget, std::size_t seeds) {
  ReplayScore score{time_or_infinity(*std::ranges::min_element(recording.configs, {}, time_or_infinity))};
  if (std::isinf(score.optimum_us)) reject("every config failed, so there is no optimum");
  const SearchSpace space = describe_recording(recording);
  for (std::size_t seed = 0; seed < seeds; ++seed) {
    Search search(space, budget, seed);
    double best_us = INFINITY;
    for (std::size_t spent = 0; spent < budget && best_us > score.optimum_us; ++spent) {
      const auto candidate = search.propose();
      if (!candidate) break;
      const double time = time_or_infinity(recording.configs[*candidate]);
      search.observe(*candidate, std::isinf(time) ? std::nullopt : std::optional(time));
      best_us = std::min(best_us, time);
    }
    score.fractions.push_back(score.optimum_us / best_us);
  }
  return score;
}

void warm_start(Recording& recording, const std::vector<Recording>& history) {
  std::unordered_map<std::string, double> times;
  for (const RecordedConfig& old : choose_history(recording, history).configs)
    times[identity_of(old)] = std::min<double>(time_or_infinity(old), std::numeric_limits<float>::max());
  bool shares_any = false;
  for (RecordedConfig& recorded : recording.configs) {
    const auto known = times.find(identity_of(recorded));
    recorded.estimate_us = known != times.end() ? known->second : 0;
    shares_any |= known != times.end();
  }
  if (!shares_any) reject("the history has none of its configs");
}

}  // namespace wt
