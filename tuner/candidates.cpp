#include "tuner/candidates.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr std::size_t kOldLeaders = 8;

// Other failures would only happen again.
bool deserves_retry(const Verdict& verdict, Seconds deadline) {
  return (verdict.outcome == Outcome::kNoLaunch && is_out_of_memory(verdict.detail)) ||
         (verdict.outcome == Outcome::kTimeout && verdict.time_us < deadline.count() * 1e6);
}

// A stored config, if the operation still offers it for this call.
std::optional<Config> still_offered(const Operation& operation, Values values, const auto& record) {
  try {
    const Config config = parse_config(operation, record.template_name, record.config, &values);
    return broken_requirement(operation, config, values) == nullptr ? std::optional(config) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

struct Memory {
  std::map<Config, Verdict> valid;
  std::size_t spent = 0;
  std::optional<Config> incumbent;
  std::vector<Config> old_leaders;  // the best of the measurements that no longer hold
};

Memory recall(const Examiner& examiner, Seconds deadline, const std::function<bool(const Config&)>& is_wanted) {
  const Operation& operation = examiner.operation();
  const auto [measurements, winner] = examiner.store().read(
      [&](const Cache& cache) { return std::pair(cache.measurements(examiner.key()), cache.winner(examiner.key())); });
  Memory memory;
  if (winner) memory.incumbent = still_offered(operation, examiner.values(), *winner);
  std::multimap<double, Config> outdated;
  for (const Measurement& old : measurements) {
    const auto config = still_offered(operation, examiner.values(), old);
    if (!config || !is_wanted(*config) || deserves_retry(old.verdict, deadline)) continue;
    if (old.compiler == compiler_version() && old.fingerprint == fingerprint(operation, *config, examiner.values())) {
      memory.valid[*config] = old.verdict;
      memory.spent += old.revision == operation.revision ? 1 : 0;
    } else if (old.verdict.outcome == Outcome::kOk) {
      outdated.emplace(old.verdict.time_us, *config);
    }
  }
  for (const auto& [time, config] : outdated) {
    if (memory.old_leaders.size() < kOldLeaders) memory.old_leaders.push_back(config);
  }
  return memory;
}

}  // namespace

std::optional<std::size_t> Candidates::find(const Config& config) const {
  const auto found = std::ranges::lower_bound(configs, config);
  return found != configs.end() && *found == config ? std::optional<std::size_t>(found - configs.begin())
                                                    : std::nullopt;
}

std::vector<std::size_t> Candidates::ranking() const {
  std::vector<std::size_t> working;
  for (const auto& [candidate, verdict] : verdicts) {
    if (verdict.outcome == Outcome::kOk) working.push_back(candidate);
  }
  std::ranges::stable_sort(working, {}, [&](std::size_t candidate) { return verdicts.at(candidate).time_us; });
  return working;
}

Candidates gather_candidates(const Examiner& examiner, const std::vector<Config>& hints,
                             const std::vector<ConfigPattern>& patterns, Seconds deadline) {
  const auto is_wanted = [&](const Config& config) {
    return patterns.empty() ||
           std::ranges::any_of(patterns, [&](const ConfigPattern& one) { return one.matches(config); });
  };
  const Memory memory = recall(examiner, deadline, is_wanted);
  Values values = examiner.values();
  const std::optional<Config> usual = find_default_config(examiner.operation(), values);
  std::vector<Config> seeds = memory.old_leaders;
  if (usual) seeds.insert(seeds.begin(), *usual);
  if (!hints.empty()) seeds.insert(seeds.begin(), hints[0]);
  if (memory.incumbent) seeds.insert(seeds.begin(), *memory.incumbent);

  // Preferences narrow the search, but do not shut out a config that has already done well.
  std::set<Config> extra(seeds.begin(), seeds.end());
  extra.insert(hints.begin(), hints.end());
  for (const auto& [config, verdict] : memory.valid) extra.insert(config);
  Candidates all{.spent = memory.spent};
  std::ranges::set_union(enumerate_configs(examiner.operation(), examiner.values()), extra,
                         std::back_inserter(all.configs));
  std::erase_if(all.configs, std::not_fn(is_wanted));
  if (all.configs.empty()) reject("no config of its space matches --only");

  for (const auto& [config, verdict] : memory.valid) all.verdicts[all.find(config).value_or(0)] = verdict;
  const auto places_of = [&](const std::vector<Config>& configs) {
    std::vector<std::size_t> places;
    for (const Config& config : configs) {
      if (const auto place = all.find(config)) places.push_back(*place);
    }
    return places;
  };
  all.seeds = places_of(seeds);
  all.hints = places_of(hints);
  if (usual) all.usual = all.find(*usual);
  if (memory.incumbent) all.incumbent = all.find(*memory.incumbent);
  return all;
}

std::string rejection_text(const Operation& operation, const Config& config, const Verdict& verdict) {
  return fmt::format("{}: {}", title_of(operation, config), verdict.detail);
}

}  // namespace wt
