#pragma once

#include "cache/cache.hpp"

namespace wt {

// The winners of a cache that a Dispatcher could look at for these problems, in the order of a whole table. Indexes
// find them, so the others cost nothing.
std::vector<Winner> relevant_winners(const Cache& cache, const Operation& operation, const Gpu& gpu,
                                     const std::vector<Problem>& problems);

}  // namespace wt
