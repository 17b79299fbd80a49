#pragma once

#include "kernels/config.hpp"

namespace wt {

// Some of a template's configs, as in "decode tile_m=16 split_k=2,4 stages=*".
struct ConfigPattern {
  std::uint32_t template_index = 0;
  std::map<std::size_t, std::vector<std::int64_t>> values;  // of the parameters that it names, by their place

  // A parameter that is not named may have any value.
  [[nodiscard]] bool matches(const Config& config) const;
};

// Patterns stand between semicolons or on lines of their own, and `#` starts a comment.
std::vector<ConfigPattern> parse_config_patterns(const Operation& operation, std::string_view text);

// Every combination of the named values, with the other parameters at their defaults for this call. They may break
// requirements.
std::vector<Config> expand(const Operation& operation, const ConfigPattern& pattern, const Values& values);

}  // namespace wt
