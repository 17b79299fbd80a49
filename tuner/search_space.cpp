#include "tuner/search_space.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

// Numbers keys from 0, in the order in which they first come.
template <class Key>
class Numbering {
 public:
  std::uint32_t operator()(const Key& key) { return numbers_.try_emplace(key, numbers_.size()).first->second; }
  [[nodiscard]] std::size_t size() const { return numbers_.size(); }

 private:
  std::map<Key, std::uint32_t> numbers_;
};

// A parameter that a config's template lacks stays 0.
SearchSpace blank_space(std::size_t parameters, std::size_t configs) {
  const std::size_t width = std::max<std::size_t>(parameters, 1);
  return {.width = width, .features = std::vector<float>(width * configs)};
}

void drop_blank_prior(SearchSpace& space) {
  if (std::ranges::none_of(space.prior, [](float guess) { return guess > 0; })) space.prior.clear();
}

}  // namespace

SearchSpace describe_configs(const Operation& operation, const Values& values, const std::vector<Config>& configs) {
  Numbering<std::string_view> column_of;
  std::vector<std::vector<std::uint32_t>> columns;
  for (const Template& kernel : operation.templates) {
    columns.emplace_back();
    for (const Parameter& parameter : kernel.parameters) columns.back().push_back(column_of(parameter.name));
  }

  SearchSpace space = blank_space(column_of.size(), configs.size());
  Numbering<std::uint32_t> family_of;
  Numbering<Config> group_of;
  // A space has thousands of configs, so it pays to fold the problem into the estimates first.
  std::vector<Formula> estimates;
  estimates.reserve(operation.templates.size());
  for (const Template& kernel : operation.templates)
    estimates.push_back(kernel.estimate_ns.value_or(Formula()).given(values, ~parameter_slots()));
  Values configured = values;
  for (std::size_t row = 0; row < configs.size(); ++row) {
    const Config& config = configs[row];
    const Template& kernel = template_of(operation, config);
    Config compiled = config;
    for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
      space.features[row * space.width + columns[config.template_index][i]] = static_cast<float>(config.parameters[i]);
      if (kernel.parameters[i].at_launch) compiled.parameters[i] = 0;
    }
    set_parameters(config, configured);
    const std::int64_t estimate_ns = std::max<std::int64_t>(estimates[config.template_index](configured), 1);
    space.prior.push_back(kernel.estimate_ns ? static_cast<float>(static_cast<double>(estimate_ns) / 1000) : 0);
    space.families.push_back(family_of(config.template_index));
    space.groups.push_back(group_of(compiled));
  }
  drop_blank_prior(space);
  return space;
}

SearchSpace describe_recording(const Recording& recording) {
  Numbering<std::string_view> column_of;
  for (const RecordedConfig& recorded : recording.configs) {
    for (const Assignment& parameter : parse_assignments(recorded.config)) column_of(parameter.name);
    if (column_of.size() > kMaxRecordedParameters) reject("it has more than {} parameters", kMaxRecordedParameters);
  }

  SearchSpace space = blank_space(column_of.size(), recording.configs.size());
  Numbering<std::string_view> family_of;
  Numbering<std::pair<std::uint32_t, std::string_view>> group_of;
  Numbering<std::string_view> word_of;
  for (std::size_t row = 0; row < recording.configs.size(); ++row) {
    const RecordedConfig& recorded = recording.configs[row];
    for (const auto& [name, value] : parse_assignments(recorded.config)) {
      // Words become negative numbers, which the search does not take for sizes.
      const auto number = static_cast<float>(parse_real(value).value_or(NAN));
      space.features[row * space.width + column_of(name)] =
          std::isfinite(number) ? number : -1 - static_cast<float>(word_of(value));
    }
    space.prior.push_back(static_cast<float>(recorded.estimate_us));
    space.families.push_back(family_of(recorded.template_name));
    space.groups.push_back(group_of({space.families.back(), recorded.cubin}));
  }
  if (family_of.size() > kMaxRecordedTemplates) reject("it has more than {} templates", kMaxRecordedTemplates);
  drop_blank_prior(space);
  return space;
}

}  // namespace wt
