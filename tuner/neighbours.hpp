#pragma once

#include <list>

#include "cache/revalidate.hpp"
#include "runtime/selector.hpp"

namespace wt {

// Winners of one operation on any GPU, as evidence about problems that were not measured.
class Neighbours {
 public:
  Neighbours(const Operation& operation, Gpu gpu) : operation_(operation), gpu_(std::move(gpu)) {}

  // Ignores predictions, and winners that are of no use here.
  void add(const Winner& winner);

  // The prediction, and then distinct configs that can take the problem: the nearest winners, also with their defaults
  // exchanged for this problem's.
  [[nodiscard]] std::vector<Config> configs_near(const Problem& problem, std::size_t most);

  // The winner of this very problem on this GPU or a like one, or else the config that promises most.
  [[nodiscard]] ResolvedWinner predict(const Problem& problem);

 private:
  [[nodiscard]] double strangeness(const ResolvedWinner& other, const Options& options) const;
  [[nodiscard]] Config transposed(const ResolvedWinner& other, const Values& values) const;
  const std::list<Selector>& selectors_for(const Options& options);
  std::optional<Config> select(const Problem& problem, Values& values);

  const Operation& operation_;
  Gpu gpu_;
  std::vector<ResolvedWinner> known_;
  std::map<Problem, std::size_t> exact_;  // places in that: of this GPU's winner, or else of a like one's
  std::map<Options, std::list<Selector>> selectors_;
};

}  // namespace wt
