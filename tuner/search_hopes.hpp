#pragma once

#include <cmath>

#include "tuner/search.hpp"

namespace wt {

// Tells from the estimates which templates cannot win, so that no compiler is spent on them.
class FamilyHopes {
 public:
  FamilyHopes(const SearchSpace& space, std::size_t families);

  void observe(std::size_t candidate, double time);
  [[nodiscard]] bool may_win(std::size_t family) const;

 private:
  struct Family {
    double least_estimate = INFINITY;  // 0 if a candidate has none
    double least_ratio = INFINITY;     // of a time to its estimate
  };

  const SearchSpace& space_;
  std::vector<Family> families_;
  double least_estimate_ = INFINITY;
  double best_time_ = INFINITY;
  std::size_t observed_ = 0;
};

}  // namespace wt
