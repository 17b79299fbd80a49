#pragma once

#include "kernels/problem.hpp"

namespace wt {

// A template, with a value for each of its parameters. Unused entries are zero.
struct Config {
  std::uint32_t template_index = 0;
  std::array<std::int32_t, kMaxParameters> parameters{};

  auto operator<=>(const Config&) const = default;
};

inline const Template& template_of(const Operation& operation, const Config& config) {
  return operation.templates[config.template_index];
}

void set_parameters(const Config& config, Values& values);
Values with_parameters(const Config& config, Values values);

// "tile_m=16 stages=4". The template is named apart.
std::string config_text(const Operation& operation, const Config& config);
// The same, after the template's name.
std::string title_of(const Operation& operation, const Config& config);

// If there is none of that name, the error lists those that there are.
std::uint32_t find_template(const Operation& operation, std::string_view name);
std::size_t find_parameter(const Template& kernel, std::string_view name);

// Takes only values that the template lists. A parameter that the text leaves out gets its default for `values`, or is
// an error where there are none.
Config parse_config(const Operation& operation, std::string_view template_name, std::string_view text,
                    const Values* values = nullptr);

// The first requirement that `config` breaks in the call that `values` describes. Sets the parameters in `values`.
const Constraint* broken_requirement(const Operation& operation, const Config& config, Values& values);

// The template's `estimate_ns`, or 0 where it has none. Sets the parameters in `values`.
double estimate_us(const Operation& operation, const Config& config, Values& values);

// The template's default, unless the call breaks one of its requirements. Sets the parameters in `values`.
std::optional<Config> default_config(const Operation& operation, std::uint32_t template_index, Values& values);

// Of the templates' defaults that can take the call, the one with the least estimate. Where one has no estimate, the
// manifest's order decides. Sets the parameters in `values`.
std::optional<Config> find_default_config(const Operation& operation, Values& values);
// The same. If there is none, the error says why for each template.
Config default_config(const Operation& operation, Values& values);

// The default of the last general template: what a table holds for calls that none of its winners can take.
std::optional<Config> fallback_config(const Operation& operation, const Options& options, const Gpu& gpu);

// Every config that meets its template's requirements and preferences, and each template's default. Sorted.
std::vector<Config> enumerate_configs(const Operation& operation, const Values& values);

}  // namespace wt
