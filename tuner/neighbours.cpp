#include "tuner/neighbours.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
void Neighbours::add(const Winner& winner) {
  if (winner.op != operation_.name || winner.is_fallback || winner.origin == Origin::kPredicted) return;
  try {
    // One of this very revision was validated when it was stored.
    known_.push_back(winner.revision != operation_.revision
                         ? revalidate(operation_, winner)
                         : ResolvedWinner{winner, parse_problem(operation_, winner.problem),
                                          parse_config(operation_, winner.template_name, winner.config)});
  } catch (const Error&) {
    return;  // the operation no longer offers its config
  }
  selectors_.clear();
  if (strangeness(known_.back(), known_.back().problem.options) > 0) return;
  std::size_t& place = exact_.try_emplace(known_.back().problem, known_.size() - 1).first->second;
  if (winner.gpu == gpu_ && known_[place].record.gpu != gpu_) place = known_.size() - 1;
}

// GPUs that differ only in their memory, as the H100 and the H200 do, count as alike.
double Neighbours::strangeness(const ResolvedWinner& other, const Options& options) const {
  const Gpu& gpu = other.record.gpu;
  double distance = gpu.arch != gpu_.arch ? 4 : gpu.sms != gpu_.sms ? 0.5 : 0;
  for (std::size_t i = 0; i < kMaxOptions; ++i) distance += other.problem.options[i] != options[i] ? 1 : 0;
  return distance;
}

// A parameter that the winner left at its default most likely follows the shape, as a tile follows the rows.
Config Neighbours::transposed(const ResolvedWinner& other, const Values& values) const {
  const Template& kernel = template_of(operation_, other.config);
  const Values theirs = with_parameters(other.config, problem_values(operation_, other.problem, other.record.gpu));
  try {
    std::vector<std::string> chosen;
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
      if (kernel.parameters[i].default_value(theirs) != other.config.parameters[i])
        chosen.push_back(fmt::format("{}={}", kernel.parameters[i].name, other.config.parameters[i]));
    }
    return parse_config(operation_, kernel.name, join(chosen, " "), &values);
  } catch (const Error&) {
    return other.config;  // defaults need only make sense for calls that the template takes
  }
}

std::vector<Config> Neighbours::configs_near(const Problem& problem, std::size_t most) {
  std::vector<std::pair<double, const ResolvedWinner*>> ranked;
  ranked.reserve(known_.size());
  for (const ResolvedWinner& other : known_) {
    const double distance = strangeness(other, problem.options) + (other.record.gpu != gpu_ ? 0.25 : 0) +
                            shape_distance(operation_, problem.dimensions, other.problem.dimensions);
    ranked.emplace_back(distance, &other);
  }
  std::ranges::sort(ranked);

  std::vector<Config> found{predict(problem).config};
  Values values = problem_values(operation_, problem, gpu_);
  const auto offer = [&](const Config& config) {
    if (found.size() < most && std::ranges::count(found, config) == 0 &&
        broken_requirement(operation_, config, values) == nullptr)
      found.push_back(config);
  };
  constexpr std::size_t kTransposed = 4;
  for (std::size_t i = 0; i < ranked.size() && found.size() < most; ++i) {
    offer(ranked[i].second->config);
    if (i < kTransposed) offer(transposed(*ranked[i].second, values));
  }
  return found;
}

// One for the winners of each likeness of GPU and options, the most similar first.
const std::list<Selector>& Neighbours::selectors_for(const Options& options) {
  const auto [selectors, is_new] = selectors_.try_emplace(options);
  if (!is_new) return selectors->second;
  std::map<double, std::vector<Selector::Entry>> groups;
  for (const ResolvedWinner& other : known_) {
    const double distance = strangeness(other, options);
    if (distance == 0 && &other != &known_[exact_.at(other.problem)]) continue;
    const double time_us = distance == 0 && other.record.gpu == gpu_ ? other.record.time_us : 0;
    groups[distance].push_back({other.problem.dimensions, other.config, time_us, 0});
  }
  for (const auto& [distance, entries] : groups) selectors->second.emplace_back(operation_, entries);
  return selectors->second;
}

// What libruntime would choose from the most similar winners that have one for the call.
std::optional<Config> Neighbours::select(const Problem& problem, Values& values) {
  for (const Selector& selector : selectors_for(problem.options)) {
    if (const Selector::Entry* entry = selector.select(values)) return entry->config;
  }
  return std::nullopt;
}

ResolvedWinner Neighbours::predict(const Problem& problem) {
  Values values = problem_values(operation_, problem, gpu_);
  if (const auto exact = exact_.find(problem); exact != exact_.end()) {
    const ResolvedWinner& winner = known_[exact->second];
    if (winner.record.gpu == gpu_) return winner;
    if (broken_requirement(operation_, winner.config, values) == nullptr)
      return make_winner(operation_, gpu_, problem, winner.config);
  }
  // Unlike libruntime, this can compile a default. A winner of the default's own template gets the benefit of the
  // doubt, since estimates miss much of what tuning finds. One of another template must have the lower estimate.
  constexpr double kClearlySlower = 1.2;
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
