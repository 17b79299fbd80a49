#pragma once

#include "cache/records.hpp"

namespace wt {

// A winner, read against one revision of its operation.
struct ResolvedWinner {
  Winner record;
  Problem problem;
  Config config;
};

// A new record for `config`, with no times and no compiler yet.
ResolvedWinner make_winner(const Operation& operation, const Gpu& gpu, const Problem& problem, const Config& config);

// The same for an option set's general kernel.
ResolvedWinner make_fallback(const Operation& operation, const Gpu& gpu, const Options& options, const Config& config);

// Whether it is the manifest's own choice. Any other stands there because that one failed, or since before an edit.
bool is_usual_fallback(const Operation& operation, const Winner& fallback);

// Throws unless the operation offers this config for this problem. If the kernel is no longer the one that was
// measured, the result is a prediction and has no times.
ResolvedWinner revalidate(const Operation& operation, const Winner& winner);
// The same, with nothing in place of that error.
std::optional<ResolvedWinner> if_offered(const Operation& operation, const Winner& winner);

// A total order on records of one problem, so that merging gives the same result in any order.
bool outranks(const Winner& a, const Winner& b);

}  // namespace wt
