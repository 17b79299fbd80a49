#pragma once

#include "cache/cache.hpp"

namespace wt {

using Sink = std::function<void(std::string_view)>;

// Writes the problems' measurements as CSV, with what the search knew of each config: one recording for each revision.
// It uses all cores, also to gzip, and holds few problems at a time. Returns the number of measurements.
std::size_t record_problems(const fs::path& cache, const std::vector<ProblemKey>& keys, bool gzips, const Sink& sink);

}  // namespace wt
