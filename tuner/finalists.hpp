#pragma once

#include "tuner/candidates.hpp"

namespace wt {

// The place of the finalist with the best careful time. The first of `favoured` that is within the timer's noise of it
// keeps the tie, so that repeated runs do not change kernels for nothing. Nothing, if all failed.
std::optional<std::size_t> pick_winner(const std::vector<Verdict>& finals, const std::vector<std::size_t>& favoured);

// Verifies the fastest candidates, the default and the incumbent again, and times them carefully. Those that fail make
// way for the next best. Nothing, if no candidate works.
std::optional<ResolvedWinner> hold_finals(Examiner& examiner, Candidates& candidates, bool with_baseline);

}  // namespace wt
