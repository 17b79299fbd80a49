#include "tuner/route_search.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "kernels/group_options.hpp"
#include "tuner/finalists.hpp"
#include "tuner/search_space.hpp"

namespace wt {
namespace {

constexpr std::size_t kEvaluations = 64;  // for each route
constexpr std::size_t kAhead = 16;        // proposals that compile while one is measured
constexpr std::size_t kFinalists = 4;     // of each route
constexpr int kQuickRounds = 3;
constexpr int kFinalRounds = 15;

std::size_t route_of(const Config& config) { return config.parameters[0]; }

class RouteSearch {
 public:
  RouteSearch(const Operation& operation, const Values& values, const TuneSettings& settings,
              const std::function<void(const Config&)>& prepare, const Judge& judge)
      : operation_(operation),
        values_(values),
        prepare_(prepare),
        judge_(judge),
        budget_(settings.evaluations.value_or(kEvaluations)),
        patterns_(settings.only ? parse_config_patterns(operation, *settings.only) : std::vector<ConfigPattern>()),
        space_(enumerate_configs(operation, values)) {}

  // The routes share their multiplies, so each starts from the leaders so far.
  void explore(std::size_t route, std::vector<Config> seeds) {
    std::ranges::copy(leaders(std::nullopt), std::back_inserter(seeds));
    for (Config& seed : seeds) seed.parameters[0] = static_cast<std::int32_t>(route);
    std::set<Config> all(space_.begin(), space_.end());
    all.insert(seeds.begin(), seeds.end());
    std::vector<Config> configs;
    std::ranges::copy_if(all, std::back_inserter(configs),
                         [&](const Config& one) { return route_of(one) == route && is_wanted(one); });
    if (configs.empty()) return;

    Search search(describe_configs(operation_, values_, configs), budget_, route);
    std::deque<std::size_t> queue;
    for (const Config& seed : seeds) {
      const std::size_t place = std::ranges::find(configs, seed) - configs.begin();
      if (place < configs.size() && search.claim(place)) queue.push_back(place);
    }
    for (std::size_t spent = 0; spent < budget_; ++spent, queue.pop_front()) {
      for (std::optional<std::size_t> next;
           queue.size() < std::min(kAhead, budget_ - spent) && (next = search.propose());)
        queue.push_back(*next);
      if (queue.empty()) break;
      for (const std::size_t place : queue) prepare_(configs[place]);
      const Verdict& verdict = screen(configs[queue.front()]);
      search.observe(queue.front(), verdict.outcome == Outcome::kOk ? std::optional(verdict.time_us) : std::nullopt);
    }
  }

  const Verdict& screen(const Config& config) {
    if (!verdicts_.contains(config)) verdicts_[config] = judge_({config}, kQuickRounds, best_us())[0];
    return verdicts_[config];
  }

  // Those that fail this second check make way for the next best.
  void hold_finals(CollectiveResult& result, const std::optional<Config>& usual) {
    if (verdicts_.empty() && !patterns_.empty()) reject("--only matches none of the configs that suit this problem");
    std::vector<Config> finalists;
    std::vector<Verdict> finals;
    for (bool has_failure = true; has_failure;) {
      finalists.clear();
      for (std::size_t route = 0; route < result.routes.size(); ++route)
        std::ranges::copy(leaders(route), std::back_inserter(finalists));
      if (finalists.empty()) reject("no config works{}", first_rejection(std::nullopt));
      if (usual && works(*usual) && std::ranges::count(finalists, *usual) == 0) finalists.push_back(*usual);
      finals = judge_(finalists, kFinalRounds, best_us());
      has_failure = false;
      for (std::size_t i = 0; i < finals.size(); ++i) {
        if (finals[i].outcome != Outcome::kOk) verdicts_[finalists[i]] = finals[i], has_failure = true;
      }
    }
    for (std::size_t i = 0; i < finals.size(); ++i) {
      RouteResult& route = result.routes[route_of(finalists[i])];
      if (route.time_us == 0 || finals[i].time_us < route.time_us)
        route = {route.name, "", finalists[i], finals[i].time_us};
      if (finalists[i] == usual) result.default_us = finals[i].time_us;
    }
    result.best = route_of(finalists[pick_winner(finals, {}).value_or(0)]);
  }

  [[nodiscard]] std::string first_rejection(std::optional<std::size_t> route) const {
    for (const auto& [config, verdict] : verdicts_) {
      if (!works(config) && route.value_or(route_of(config)) == route_of(config))
        return "; the first rejected was " + rejection_text(operation_, config, verdict);
    }
    return "";
  }

  [[nodiscard]] const std::map<Config, Verdict>& verdicts() const { return verdicts_; }

 private:
  [[nodiscard]] bool is_wanted(const Config& config) const {
    Values values = values_;
    return broken_requirement(operation_, config, values) == nullptr &&
           (patterns_.empty() ||
            std::ranges::any_of(patterns_, [&](const ConfigPattern& one) { return one.matches(config); }));
  }

  [[nodiscard]] bool works(const Config& config) const {
    return verdicts_.contains(config) && verdicts_.at(config).outcome == Outcome::kOk;
  }

  [[nodiscard]] std::vector<Config> leaders(std::optional<std::size_t> route) const {
    std::vector<Config> best;
    for (const auto& [config, verdict] : verdicts_) {
      if (works(config) && route.value_or(route_of(config)) == route_of(config) && is_wanted(config))
        best.push_back(config);
    }
    std::ranges::stable_sort(best, {}, [&](const Config& config) { return verdicts_.at(config).time_us; });
    best.resize(std::min(best.size(), kFinalists));
    return best;
  }

  [[nodiscard]] double best_us() const {
    const std::vector<Config> best = leaders(std::nullopt);
    return best.empty() ? 200 : verdicts_.at(best[0]).time_us;
  }

  const Operation& operation_;
  const Values& values_;
  const std::function<void(const Config&)>& prepare_;
  const Judge& judge_;
  std::size_t budget_;
  std::vector<ConfigPattern> patterns_;
  std::vector<Config> space_;
  std::map<Config, Verdict> verdicts_;
};

}  // namespace

CollectiveResult search_routes(const Operation& operation, const Values& values, const std::vector<Config>& seeds,
                               const TuneSettings& settings, const std::function<void(const Config&)>& prepare,
                               const Judge& judge) {
  RouteSearch search(operation, values, settings, prepare, judge);
  Values scratch = values;
  const std::optional<Config> usual = find_default_config(operation, scratch);
  std::vector<Config> first = seeds;
  if (usual) first.insert(first.begin(), *usual);

  CollectiveResult result;
  for (const Collective collective = operation.collective.value_or(Collective());
       const Route& route : collective.routes) {
    const Constraint* obstacle = obstacle_to(route, values);
    if (obstacle == nullptr) search.explore(result.routes.size(), first);
    result.routes.push_back({route.name, obstacle != nullptr
                                             ? obstacle->complaint
                                             : "no config works" + search.first_rejection(result.routes.size())});
  }
  search.hold_finals(result, usual);

  Options options{};
  std::copy_n(&values[slot::option(0)], kMaxOptions, options.begin());
  const Gpu gpu{"", static_cast<int>(values[slot::kArch]), static_cast<int>(values[slot::kSms]),
                static_cast<int>(values[slot::kSharedBytes])};
  if (const auto general = fallback_config(operation, options, gpu);
      general && broken_requirement(operation, *general, scratch) == nullptr) {
    const Verdict& verdict = search.screen(*general);
    if (verdict.outcome != Outcome::kOk)
      reject("the general kernel is wrong, so calls of other shapes could be; {}",
             rejection_text(operation, *general, verdict));
  }
  for (const auto& [config, verdict] : search.verdicts()) {
    result.measurements.push_back({fingerprint(operation, config, values), compiler_version(), operation.revision,
                                   template_of(operation, config).name, config_text(operation, config), verdict});
  }
  return result;
}

}  // namespace wt
