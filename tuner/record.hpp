#pragma once

#include "cache/cache.hpp"
#include "cache/recording.hpp"

namespace wt {

// A problem's measurements, with what the search knew of each config: one recording for each revision.
std::vector<Recording> record_problem(const Cache& cache, const ProblemKey& key);

}  // namespace wt
