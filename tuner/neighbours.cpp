#include "tuner/neighbours.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace wt {

void Neighbours::add(const Winner& winner) {
  if (winner.op != operation_.name || winner.gpu.arch != gpu_.arch || winner.is_fallback ||
      winner.origin == Origin::kPredicted)
    return;
  try {
    known_.push_back(revalidate(operation_, winner));
  } catch (const Error&) {
    return;  // the operation no longer offers its config
  }
}

std::vector<Config> Neighbours::configs_near(const Problem& problem, std::size_t most) const {
  std::vector<std::pair<double, Config>> ranked;
  for (const ResolvedWinner& other : known_) {
    double distance = other.record.gpu == gpu_ ? 0 : 0.25;
    for (std::size_t i = 0; i < kMaxOptions; ++i) distance += other.problem.options[i] != problem.options[i] ? 1 : 0;
    for (std::size_t i = 0; i < operation_.dimensions.size(); ++i) {
      distance +=
          dimension_distance(operation_.dimensions[i].lookup, problem.dimensions[i], other.problem.dimensions[i]);
    }
    ranked.emplace_back(distance, other.config);
  }
  std::ranges::sort(ranked);

  std::vector<Config> configs;
  Values values = problem_values(operation_, problem, gpu_);
  for (const auto& [distance, config] : ranked) {
    if (configs.size() == most) break;
    if (std::ranges::find(configs, config) == configs.end() &&
        broken_requirement(operation_, config, values) == nullptr) {
      configs.push_back(config);
    }
  }
  return configs;
}

ResolvedWinner Neighbours::predict(const Problem& problem) const {
  for (const ResolvedWinner& winner : known_) {
    if (winner.problem == problem && winner.record.gpu == gpu_) return winner;
  }
  const std::vector<Config> nearest = configs_near(problem, 1);
  Values values = problem_values(operation_, problem, gpu_);
  return make_winner(operation_, gpu_, problem, nearest.empty() ? default_config(operation_, values) : nearest[0]);
}

}  // namespace wt
