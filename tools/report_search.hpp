#pragma once

#include "cache/json.hpp"

namespace wt {

// One problem's measurements, at least one, reduced to a size that does not grow with their number: how the best time
// fell, each parameter's effect, and the rejections. `operation` is the cache's revision, if it has one.
Json search_summary(std::vector<Measurement> measurements, const Operation* operation);

}  // namespace wt
