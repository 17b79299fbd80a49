#include "tuner/neighbours.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "runtime/selector.hpp"

namespace wt {
void Neighbours::add(const Winner& winner) {
  if (winner.op != operation_.name || winner.is_fallback || winner.origin == Origin::kPredicted) return;
  try {
    known_.push_back(revalidate(operation_, winner));
  } catch (const Error&) {
    return;  // the operation no longer offers its config
  }
}

double Neighbours::strangeness(const ResolvedWinner& other, const Options& options) const {
  double distance = other.record.gpu == gpu_ ? 0 : other.record.gpu.arch == gpu_.arch ? 0.25 : 4;
  for (std::size_t i = 0; i < kMaxOptions; ++i) distance += other.problem.options[i] != options[i] ? 1 : 0;
  return distance;
}

std::vector<Config> Neighbours::configs_near(const Problem& problem, std::size_t most) const {
  std::vector<std::pair<double, Config>> ranked;
  ranked.reserve(known_.size());
  for (const ResolvedWinner& other : known_) {
    double distance = strangeness(other, problem.options);
    for (std::size_t i = 0; i < operation_.dimensions.size(); ++i) {
      distance +=
          dimension_distance(operation_.dimensions[i].lookup, problem.dimensions[i], other.problem.dimensions[i]);
    }
    ranked.emplace_back(distance, other.config);
  }
  std::ranges::sort(ranked);

  std::vector<Config> found;
  Values values = problem_values(operation_, problem, gpu_);
  for (const auto& [distance, config] : ranked) {
    if (found.size() == most) break;
    if (std::ranges::count(found, config) == 0 && broken_requirement(operation_, config, values) == nullptr)
      found.push_back(config);
  }
  return found;
}

// What libruntime would choose from the winners of the most similar GPU and options that have one for the call.
std::optional<Config> Neighbours::select(const Problem& problem, Values& values) const {
  std::map<double, std::vector<Selector::Entry>> groups;
  for (const ResolvedWinner& other : known_) {
    const double distance = strangeness(other, problem.options);
    groups[distance].push_back({other.problem.dimensions, other.config, distance == 0 ? other.record.time_us : 0, 0});
  }
  for (const auto& [distance, entries] : groups) {
    const Selector selector(operation_, entries);
    if (const Selector::Entry* entry = selector.select(values)) return entry->config;
  }
  return std::nullopt;
}

ResolvedWinner Neighbours::predict(const Problem& problem) const {
  for (const ResolvedWinner& winner : known_) {
    if (winner.problem == problem && winner.record.gpu == gpu_) return winner;
  }
  // Unlike libruntime, this can compile a default. A winner of the default's own template gets the benefit of the
  // doubt, since estimates miss much of what tuning finds. One of another template must have the lower estimate.
  constexpr double kClearlySlower = 1.2;
  Values values = problem_values(operation_, problem, gpu_);
  std::optional<Config> chosen = select(problem, values);
  if (const auto usual = find_default_config(operation_, values)) {
    const double usual_us = estimate_us(operation_, *usual, values);
    const double doubt = chosen && chosen->template_index == usual->template_index ? kClearlySlower : 1;
    if (!chosen || (usual_us > 0 && estimate_us(operation_, *chosen, values) > doubt * usual_us)) chosen = usual;
  }
  if (!chosen) {
    chosen = std::ranges::min(enumerate_configs(operation_, values), {},  // or it throws, with the reasons
                              [&](const Config& config) { return estimate_us(operation_, config, values); });
  }
  return make_winner(operation_, gpu_, problem, *chosen);
}

}  // namespace wt
