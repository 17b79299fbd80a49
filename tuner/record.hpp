#pragma once

#include "cache/cache.hpp"
#include "cache/recording.hpp"

namespace wt {

// The problems' measurements, with what the search knew of each config: one recording for each revision. It uses all
// cores.
std::vector<Recording> record_problems(const fs::path& cache, const std::vector<ProblemKey>& keys);

}  // namespace wt
