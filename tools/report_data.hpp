#pragma once

#include "cache/cache.hpp"
#include "cache/json.hpp"

namespace wt {

// What the page draws: an entry for each operation on each GPU, with its problems in the order of their sizes.
Json report_data(const Cache& cache);

// A prediction has no time, whatever a file says.
inline bool has_time(const Winner& winner) { return winner.origin != Origin::kPredicted && winner.time_us > 0; }

}  // namespace wt
