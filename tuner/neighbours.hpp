#pragma once

#include "cache/revalidate.hpp"

namespace wt {

// Winners of one operation on any GPU, as evidence about problems that were not measured.
class Neighbours {
 public:
  Neighbours(const Operation& operation, Gpu gpu) : operation_(operation), gpu_(std::move(gpu)) {}

  // Ignores predictions, and winners that are of no use here.
  void add(const Winner& winner);

  // The distinct configs of the nearest winners that can take the problem, nearest first.
  [[nodiscard]] std::vector<Config> configs_near(const Problem& problem, std::size_t most) const;

  // The winner of this very problem and GPU if there is one, or else the config that promises most.
  [[nodiscard]] ResolvedWinner predict(const Problem& problem) const;

 private:
  [[nodiscard]] double strangeness(const ResolvedWinner& other, const Options& options) const;
  std::optional<Config> select(const Problem& problem, Values& values) const;

  const Operation& operation_;
  Gpu gpu_;
  std::vector<ResolvedWinner> known_;
};

}  // namespace wt
