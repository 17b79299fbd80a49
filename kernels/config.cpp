#include "kernels/config.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

bool lists(const Parameter& parameter, std::int64_t value) {
  return std::ranges::find(parameter.values, value) != parameter.values.end();
}

// A default formula may give a number between the listed values.
std::int32_t default_of(const Parameter& parameter, const Values& values) {
  const auto wanted = static_cast<double>(parameter.default_value(values));
  const auto distance = [&](std::int64_t value) { return std::abs(static_cast<double>(value) - wanted); };
  return static_cast<std::int32_t>(std::ranges::min(parameter.values, {}, distance));
}

const Constraint* broken_by_default(const Operation& operation, Config& config, Values& values) {
  const Template& kernel = template_of(operation, config);
  // Defaults need only make sense for calls that the template takes.
  for (const Constraint& requirement : kernel.requirements) {
    if (requirement.holds.reads_only(~parameter_slots()) && requirement.holds(values) == 0) return &requirement;
  }
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    values[slot::parameter(i)] = config.parameters[i] = default_of(kernel.parameters[i], values);
  }
  return broken_requirement(operation, config, values);
}

}  // namespace

void set_parameters(const Config& config, Values& values) {
  std::ranges::copy(config.parameters, &values[slot::parameter(0)]);
}

Values with_parameters(const Config& config, Values values) {
  set_parameters(config, values);
  return values;
}

std::string config_text(const Operation& operation, const Config& config) {
  const auto& parameters = template_of(operation, config).parameters;
  std::string text;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    text += fmt::format("{}{}={}", i > 0 ? " " : "", parameters[i].name, config.parameters[i]);
  }
  return text;
}

std::string title_of(const Operation& operation, const Config& config) {
  return template_of(operation, config).name + " " + config_text(operation, config);
}

std::uint32_t find_template(const Operation& operation, std::string_view name) {
  if (const auto index = index_of(operation.templates, name)) return static_cast<std::uint32_t>(*index);
  reject("{} has no template {}; it has: {}", operation.name, quote(name), names_of(operation.templates));
}

std::size_t find_parameter(const Template& kernel, std::string_view name) {
  if (const auto index = index_of(kernel.parameters, name)) return *index;
  reject("the template {} has no parameter {}; it has: {}", kernel.name, quote(name), names_of(kernel.parameters));
}

Config parse_config(const Operation& operation, std::string_view template_name, std::string_view text,
                    const Values* values) {
  Config config{find_template(operation, template_name)};
  const auto& parameters = template_of(operation, config).parameters;
  std::bitset<kMaxParameters> given;
  for (const auto& [name, value] : parse_assignments(text)) {
    const std::size_t index = find_parameter(template_of(operation, config), name);
    const auto number = parse_integer(value);
    if (!number || !lists(parameters[index], *number)) {
      reject("{} must be one of {}, not {}", name, fmt::join(parameters[index].values, ", "), quote(value));
    }
    config.parameters[index] = static_cast<std::int32_t>(*number);
    given.set(index);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (given[i]) continue;
    if (values == nullptr) reject("the config {} lacks {}", quote(text), parameters[i].name);
    config.parameters[i] = default_of(parameters[i], with_parameters(config, *values));
  }
  return config;
}

const Constraint* broken_requirement(const Operation& operation, const Config& config, Values& values) {
  set_parameters(config, values);
  for (const Constraint& requirement : template_of(operation, config).requirements) {
    if (requirement.holds(values) == 0) return &requirement;
  }
  return nullptr;
}

double estimate_us(const Operation& operation, const Config& config, Values& values) {
  set_parameters(config, values);
  const auto& estimate = template_of(operation, config).estimate_ns;
  return estimate ? static_cast<double>(std::max<std::int64_t>((*estimate)(values), 1)) / 1000 : 0;
}

std::optional<Config> default_config(const Operation& operation, std::uint32_t template_index, Values& values) {
  Config config{template_index};
  return broken_by_default(operation, config, values) == nullptr ? std::optional(config) : std::nullopt;
}

std::optional<Config> find_default_config(const Operation& operation, Values& values) {
  std::optional<Config> best;
  for (std::uint32_t i = 0; i < operation.templates.size(); ++i) {
    const auto config = default_config(operation, i, values);
    if (!config) continue;
    const double estimate = best ? estimate_us(operation, *config, values) : 0;
    if (!best || (estimate > 0 && estimate < estimate_us(operation, *best, values))) best = config;
  }
  if (best) set_parameters(*best, values);
  return best;
}

Config default_config(const Operation& operation, Values& values) {
  if (const auto config = find_default_config(operation, values)) return *config;
  std::vector<std::string> reasons;
  for (std::uint32_t i = 0; i < operation.templates.size(); ++i) {
    Config config{i};
    reasons.push_back(
        fmt::format("{}: {}", operation.templates[i].name, broken_by_default(operation, config, values)->complaint));
  }
  reject("no template of {} fits ({})", operation.name, join(reasons, "; "));
}

std::optional<Config> fallback_config(const Operation& operation, const Options& options, const Gpu& gpu) {
  Values values =
      problem_values(operation, parse_problem(operation, options_text(operation, options), Missing::kIsExample), gpu);
  for (auto i = static_cast<std::uint32_t>(operation.templates.size()); i-- > 0;) {
    if (!operation.templates[i].is_general) continue;
    if (const auto config = default_config(operation, i, values)) return config;
  }
  return std::nullopt;
}

}  // namespace wt
