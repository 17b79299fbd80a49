#pragma once

#include "cache/recording.hpp"
#include "kernels/config.hpp"
#include "tuner/search.hpp"

// Configs as numbers. Parameters of different templates that have the same name are one feature.
namespace wt {

// The prior is each template's estimate, in microseconds.
SearchSpace describe_configs(const Operation& operation, const Values& values, const std::vector<Config>& configs);

SearchSpace describe_recording(const Recording& recording);

}  // namespace wt
