#include "workloads/overrides.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workloads/gemm_call.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxCombinations = 64;

std::optional<std::string> unknown_choice(const Operation& operation, const Settings& settings) {
  for (const Option& option : operation.options) {
    const auto given = settings.find(option.name);
    if (given == settings.end()) continue;
    if (index_of(option.choices, given->second) || index_of(option.choices, lower(given->second))) continue;
    return fmt::format("{} of {} must be one of {}, not {}", option.name, operation.name, names_of(option.choices),
                       quote(given->second));
  }
  return std::nullopt;
}

Settings with_value(Settings call, const std::string& name, const std::string& value) {
  std::string& own = call[name];
  if (name == "dtype" && own == "fp8" && value != own) {
    for (const char* only_for_fp8 : {"scales", "fast_accumulate"}) call.erase(only_for_fp8);
  }
  own = value;
  return call;
}

}  // namespace

Problem problem_of(const Operation& operation, const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text.append(name).append("=").append(value).append(" ");
  return parse_problem(operation, text);
}

std::optional<std::string> obstacle(const Operation& operation, const Settings& settings) {
  if (auto mistake = unknown_choice(operation, settings)) return mistake;
  const SlotSet known = dimension_slots() | option_slots();
  const Values values = problem_values(operation, problem_of(operation, settings), Gpu());
  for (const Constraint& requirement : operation.requirements) {
    if (requirement.holds.reads_only(known) && requirement.holds(values) == 0) return requirement.complaint;
  }
  return std::nullopt;
}

Overrides::Overrides(const Settings& lists) {
  std::size_t combinations = 1;
  for (const auto& [name, list] : lists) {
    std::vector<Value>& values = lists_[name];
    for (const std::string_view value : split(list, ",")) values.push_back({lower(dtype_name(value))});
    if (values.empty()) reject("{} has no value", quote(name));
    combinations *= values.size();
    if (combinations > kMaxCombinations) reject("these lists make more than {} combinations", kMaxCombinations);
  }
}

// In the manifest's order, so that dtype is settled before the options that depend on it.
std::set<Settings> Overrides::apply(const Operation& operation, const Settings& call) {
  std::set<Settings> calls{call};
  if (lists_.empty()) return calls;
  for (const Option& option : operation.options) apply_list(operation, option.name, calls);
  for (const Dimension& dimension : operation.dimensions) {
    if (dimension.default_value) apply_list(operation, dimension.name, calls);
  }
  return calls;
}

void Overrides::apply_list(const Operation& operation, const std::string& name, std::set<Settings>& calls) {
  known_names_.insert(name);
  const auto list = lists_.find(name);
  if (list == lists_.end()) return;
  std::set<Settings> changed_calls;
  for (const Settings& call : calls) {
    const bool was_possible = !obstacle(operation, call);
    for (Value& value : list->second) {
      const Settings changed = with_value(call, name, value.text);
      // A call that was not possible anyway may yet be mended by another override.
      const auto refusal =
          was_possible ? obstacle(operation, changed) : unknown_choice(operation, {{name, value.text}});
      changed_calls.insert(refusal ? call : changed);
      value.is_applied |= !refusal;
      if (refusal && value.obstacle.empty()) value.obstacle = *refusal;
    }
  }
  calls = std::move(changed_calls);
}

void Overrides::check_all_applied() const {
  for (const auto& [name, values] : lists_) {
    if (!known_names_.contains(name)) {
      reject("the workload has no option {}; options: {}", quote(name),
             known_names_.empty() ? "none" : join({known_names_.begin(), known_names_.end()}, ", "));
    }
    const auto unused = std::ranges::find(values, false, &Value::is_applied);
    if (unused != values.end())
      reject("{} suits none of the problems: {}", quote(name + "=" + unused->text), unused->obstacle);
  }
}

}  // namespace wt
