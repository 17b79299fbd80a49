#pragma once

#include "tuner/candidates.hpp"

// A table's general kernel serves the calls that no winner can take, so every tuned problem verifies it too.
namespace wt {

// The one that stands verified in the cache, or else the manifest's. Nothing, if it cannot take the problem.
std::optional<Config> standing_general_config(const Examiner& examiner);

struct GeneralKernel {
  ResolvedWinner winner;
  bool is_replacement;
};

// That config if it is right, and otherwise the fastest general config that no problem with these options has shown
// wrong. Throws if there is none. Nothing, where the check timed out.
std::optional<GeneralKernel> verify_general_kernel(Examiner& examiner, Candidates& candidates, const Config& standing);

}  // namespace wt
