#pragma once

#include "kernels/config.hpp"
#include "tuner/search.hpp"

namespace wt {

// Describes each config by its template, its parameters and the size of its launch.
SearchSpace describe_configs(const Operation& operation, const Values& values, const std::vector<Config>& configs);

}  // namespace wt
