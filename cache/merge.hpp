#pragma once

#include "cache/cache.hpp"

namespace wt {

using MeasuredProblems = std::vector<std::pair<ProblemKey, std::vector<Measurement>>>;

// Adds measurements from elsewhere. Of two for one candidate, the worse failure stays, or else the shorter time. So
// neither their order nor a repetition matters.
void merge_measurements(const Cache& cache, const MeasuredProblems& problems);

}  // namespace wt
