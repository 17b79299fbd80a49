#pragma once

#include "tuner/budget.hpp"
#include "tuner/candidates.hpp"
#include "tuner/progress.hpp"

namespace wt {

// Runs the search: compiles and measures what it proposes, within the allowance. Adds the verdicts to `candidates`, and
// returns how many. However short the time, it goes on until one candidate works.
std::size_t explore(Examiner& examiner, Candidates& candidates, const Allowance& allowance, Progress& progress);

}  // namespace wt
