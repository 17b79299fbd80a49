#include "tuner/neighbours.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace wt {
namespace {

bool is_same_family(const Operation& operation, const Dimensions& a, const Dimensions& b) {
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
    if (operation.dimensions[i].lookup == LookupRole::kExact && a[i] != b[i]) return false;
  }
  return true;
}

}  // namespace

void Neighbours::add(const Winner& winner) {
  if (winner.op != operation_.name || winner.is_fallback || winner.origin == Origin::kPredicted) return;
  try {
    known_.push_back(revalidate(operation_, winner));
  } catch (const Error&) {
    return;  // the operation no longer offers its config
  }
}

std::vector<const ResolvedWinner*> Neighbours::nearest(const Problem& problem, std::size_t most) const {
  std::vector<std::pair<double, const ResolvedWinner*>> ranked;
  for (const ResolvedWinner& other : known_) {
    double distance = other.record.gpu == gpu_ ? 0 : other.record.gpu.arch == gpu_.arch ? 0.25 : 4;
    for (std::size_t i = 0; i < kMaxOptions; ++i) distance += other.problem.options[i] != problem.options[i] ? 1 : 0;
    for (std::size_t i = 0; i < operation_.dimensions.size(); ++i) {
      distance +=
          dimension_distance(operation_.dimensions[i].lookup, problem.dimensions[i], other.problem.dimensions[i]);
    }
    ranked.emplace_back(distance, &other);
  }
  std::ranges::sort(ranked);

  std::vector<const ResolvedWinner*> found;
  Values values = problem_values(operation_, problem, gpu_);
  for (const auto& [distance, other] : ranked) {
    if (found.size() == most) break;
    const bool is_new = std::ranges::find(found, other->config, &ResolvedWinner::config) == found.end();
    if (is_new && broken_requirement(operation_, other->config, values) == nullptr) found.push_back(other);
  }
  return found;
}

std::vector<Config> Neighbours::configs_near(const Problem& problem, std::size_t most) const {
  std::vector<Config> configs;
  std::ranges::transform(nearest(problem, most), std::back_inserter(configs), &ResolvedWinner::config);
  return configs;
}

ResolvedWinner Neighbours::predict(const Problem& problem) const {
  for (const ResolvedWinner& winner : known_) {
    if (winner.problem == problem && winner.record.gpu == gpu_) return winner;
  }
  // With other exact dimensions a winner is a weak guide, and the templates' estimates choose among several.
  constexpr std::size_t kCandidates = 16;
  Values values = problem_values(operation_, problem, gpu_);
  std::vector<Config> candidates;
  for (const ResolvedWinner* other : nearest(problem, kCandidates)) {
    if (is_same_family(operation_, other->problem.dimensions, problem.dimensions) && candidates.empty()) {
      return make_winner(operation_, gpu_, problem, other->config);
    }
    candidates.push_back(other->config);
  }
  for (std::uint32_t i = 0; i < operation_.templates.size(); ++i) {
    if (const auto config = default_config(operation_, i, values)) candidates.push_back(*config);
  }
  if (candidates.empty()) candidates = enumerate_configs(operation_, values);  // or it throws, with the reasons
  const auto estimate = [&](const Config& config) {
    const auto& formula = template_of(operation_, config).estimate_ns;
    return formula ? (*formula)(with_parameters(config, values)) : 0;
  };
  return make_winner(operation_, gpu_, problem, std::ranges::min(candidates, {}, estimate));
}

}  // namespace wt
