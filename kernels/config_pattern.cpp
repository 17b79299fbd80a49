#include "kernels/config_pattern.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxCombinations = 10'000;

std::vector<std::int64_t> parse_values(const Parameter& parameter, std::string_view list) {
  if (list == "*") return parameter.values;
  std::vector<std::int64_t> values;
  for (const std::string_view word : split(list, ",")) {
    const auto number = parse_integer(word);
    if (!number || std::ranges::count(parameter.values, *number) == 0) {
      reject("{} must be * or some of {}, not {}", parameter.name, fmt::join(parameter.values, ", "), quote(word));
    }
    values.push_back(*number);
  }
  if (values.empty()) reject("{} has no value", parameter.name);
  return values;
}

ConfigPattern parse_pattern(const Operation& operation, std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of(" \t"));
  ConfigPattern pattern{find_template(operation, name), {}};
  const Template& kernel = operation.templates[pattern.template_index];
  for (const auto& [parameter, list] : parse_assignments(text.substr(name.size()))) {
    const std::size_t place = find_parameter(kernel, parameter);
    pattern.values[place] = parse_values(kernel.parameters[place], list);
  }
  return pattern;
}

}  // namespace

bool ConfigPattern::matches(const Config& config) const {
  return config.template_index == template_index && std::ranges::all_of(values, [&](const auto& named) {
           return std::ranges::count(named.second, config.parameters[named.first]) > 0;
         });
}

std::vector<ConfigPattern> parse_config_patterns(const Operation& operation, std::string_view text) {
  std::vector<ConfigPattern> patterns;
  for (const std::string_view line : split(text, "\r\n")) {
    for (const std::string_view piece : split(line.substr(0, line.find('#')), ";")) {
      if (!trim(piece).empty()) patterns.push_back(parse_pattern(operation, trim(piece)));
    }
  }
  if (patterns.empty()) reject("name a template; {} has: {}", operation.name, names_of(operation.templates));
  return patterns;
}

std::vector<Config> expand(const Operation& operation, const ConfigPattern& pattern, const Values& values) {
  const Template& kernel = operation.templates[pattern.template_index];
  std::vector<std::string> texts{""};
  for (const auto& [place, listed] : pattern.values) {
    if (texts.size() * listed.size() > kMaxCombinations) {
      reject("a pattern of {} has over {} combinations", kernel.name, kMaxCombinations);
    }
    std::vector<std::string> longer;
    for (const std::string& text : texts) {
      for (const std::int64_t value : listed)
        longer.push_back(fmt::format("{} {}={}", text, kernel.parameters[place].name, value));
    }
    texts = std::move(longer);
  }
  std::vector<Config> configs;
  configs.reserve(texts.size());
  for (const std::string& text : texts) configs.push_back(parse_config(operation, kernel.name, text, &values));
  return configs;
}

}  // namespace wt
