#pragma once

#include "kernels/config_pattern.hpp"
#include "tuner/examiner.hpp"

namespace wt {

// One problem's configs, with what is known of each. A candidate is a place among them.
struct Candidates {
  std::vector<Config> configs;  // sorted
  std::map<std::size_t, Verdict> verdicts;
  std::size_t spent = 0;  // verdicts that earlier runs of this revision left

  std::optional<std::size_t> usual;      // the default
  std::optional<std::size_t> incumbent;  // the cache's winner
  std::vector<std::size_t> seeds;        // those, the first hint, and the leaders from before an edit
  std::vector<std::size_t> hints;        // winners of other problems

  [[nodiscard]] std::optional<std::size_t> find(const Config& config) const;
  // Those that work, fastest first.
  [[nodiscard]] std::vector<std::size_t> ranking() const;
};

// The problem's space, with the cache's measurements that still hold. Where there are patterns, only what they match.
Candidates gather_candidates(const Examiner& examiner, const std::vector<Config>& hints,
                             const std::vector<ConfigPattern>& patterns, Seconds deadline);

// "decode tile_m=16 ...: why".
std::string rejection_text(const Operation& operation, const Config& config, const Verdict& verdict);

}  // namespace wt
