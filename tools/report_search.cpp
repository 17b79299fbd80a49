#include "tools/report_search.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxSteps = 100;
constexpr std::size_t kMaxValues = 32;
constexpr std::size_t kMaxReasons = 5;
constexpr std::size_t kMaxReasonBytes = 300;

bool is_timed(const Measurement& measurement) {
  return measurement.verdict.outcome == Outcome::kOk && measurement.verdict.time_us > 0;
}

double rounded(double us) { return std::round(us * 1000) / 1000; }

// Evenly spaced items, the first and the last among them.
Json thinned(const Json& items, std::size_t most) {
  if (items.size() <= most) return items;
  Json kept = Json::array();
  for (std::size_t i = 0; i < most; ++i) kept.push_back(items[i * (items.size() - 1) / (most - 1)]);
  return kept;
}

// [candidates tried, best time] wherever the best time fell.
Json convergence(const std::vector<Measurement>& measurements) {
  Json steps = Json::array();
  double best_us = INFINITY;
  for (std::size_t i = 0; i < measurements.size(); ++i) {
    if (!is_timed(measurements[i]) || measurements[i].verdict.time_us >= best_us) continue;
    best_us = measurements[i].verdict.time_us;
    steps.push_back({i + 1, rounded(best_us)});
  }
  return thinned(steps, kMaxSteps);
}

using TimesByValue = std::map<std::int64_t, std::vector<double>>;

// [value, candidates, best time, median time], for the values with the best times.
Json value_rows(TimesByValue& times_by_value) {
  std::vector<std::pair<double, std::int64_t>> ranked;
  for (auto& [value, times] : times_by_value) {
    std::ranges::sort(times);
    ranked.emplace_back(times[0], value);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kMaxValues));
  std::ranges::sort(ranked, {}, [](const auto& entry) { return entry.second; });

  Json rows = Json::array();
  for (const auto& [best_us, value] : ranked) {
    const std::vector<double>& times = times_by_value.at(value);
    const double median_us = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
    rows.push_back({value, times.size(), rounded(best_us), rounded(median_us)});
  }
  return rows;
}

// By template and parameter.
auto times_by_parameter(const std::vector<Measurement>& measurements) {
  std::map<std::pair<std::string_view, std::string_view>, TimesByValue> parameters;
  // Most settings come many times, so each is read only once.
  std::map<std::string_view, std::unordered_map<std::string_view, std::vector<double>>> settings;
  for (const Measurement& measurement : measurements) {
    if (!is_timed(measurement)) continue;
    auto& own = settings[measurement.template_name];
    for (const std::string_view word : split(measurement.config, " ")) own[word].push_back(measurement.verdict.time_us);
  }
  for (auto& [kernel, words] : settings) {
    for (auto& [word, times] : words) {
      const Assignment setting = parse_assignments(word).at(0);
      if (const auto number = parse_integer(setting.value))
        parameters[{kernel, setting.name}][*number] = std::move(times);
    }
  }
  return parameters;
}

Json effects(const std::vector<Measurement>& measurements) {
  Json list = Json::array();
  for (auto& [names, times_by_value] : times_by_parameter(measurements)) {
    if (times_by_value.size() < 2) continue;
    list.push_back({{"template", names.first},
                    {"parameter", names.second},
                    {"tried", times_by_value.size()},
                    {"values", value_rows(times_by_value)}});
  }
  return list;
}

// Reasons that differ only in their numbers, such as the place of a wrong element, are one reason.
std::string without_numbers(std::string text) {
  std::erase_if(text, [](char letter) { return std::string_view("0123456789.+-").find(letter) != std::string::npos; });
  return text;
}

Json rejections(const std::vector<Measurement>& measurements) {
  using Group = std::vector<const Measurement*>;
  std::map<Outcome, std::map<std::string, Group>> outcomes;
  for (const Measurement& measurement : measurements) {
    const Verdict& verdict = measurement.verdict;
    if (verdict.outcome == Outcome::kOk) continue;
    outcomes[verdict.outcome][without_numbers(verdict.detail.substr(0, kMaxReasonBytes))].push_back(&measurement);
  }
  Json list = Json::array();
  for (auto& [outcome, by_reason] : outcomes) {
    std::vector<Group> groups;
    std::size_t count = 0;
    for (auto& [reason, group] : by_reason) {
      count += group.size();
      groups.push_back(std::move(group));
    }
    std::ranges::stable_sort(groups, std::greater{}, &Group::size);
    groups.resize(std::min(groups.size(), kMaxReasons));
    Json reasons = Json::array();
    for (const Group& group : groups) {
      reasons.push_back({{"count", group.size()},
                         {"detail", group[0]->verdict.detail.substr(0, kMaxReasonBytes)},
                         {"example", group[0]->template_name + " " + group[0]->config}});
    }
    list.push_back({{"outcome", name_of(outcome)}, {"count", count}, {"reasons", std::move(reasons)}});
  }
  return list;
}

}  // namespace

Json search_summary(std::vector<Measurement> measurements, const Operation* operation) {
  // Times of different sources or compilers do not belong on one curve.
  const Measurement latest = measurements.back();
  const std::size_t older = std::erase_if(measurements, [&](const Measurement& measurement) {
    return measurement.revision != latest.revision || measurement.compiler != latest.compiler;
  });
  return {{"candidates", measurements.size()},
          {"older", older},
          {"is_stale", operation != nullptr && operation->revision != latest.revision},
          {"convergence", convergence(measurements)},
          {"effects", effects(measurements)},
          {"rejections", rejections(measurements)}};
}

}  // namespace wt
