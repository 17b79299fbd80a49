#pragma once

#include "cache/cache.hpp"

namespace wt {

struct RecordedText {
  std::string bytes;
  std::size_t measurements = 0;
};

// The problems' measurements as CSV, with what the search knew of each config: one recording for each revision. It uses
// all cores, also to gzip.
RecordedText record_problems(const fs::path& cache, const std::vector<ProblemKey>& keys, bool gzips);

}  // namespace wt
