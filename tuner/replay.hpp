#pragma once

#include "cache/recording.hpp"

namespace wt {

struct ReplayScore {
  double optimum_us = 0;
  std::vector<double> fractions;  // the optimum over the best time found, for each seed; 0 where all failed

  [[nodiscard]] double median() const;
};

// Runs the tuner's search with seeds 0, 1, ..., and looks times up instead of measuring them.
ReplayScore replay(const Recording& recording, std::size_t budget, std::size_t seeds);

// Takes the times in `history` as the recording's estimates. It uses the same problem's if there are several.
void warm_start(Recording& recording, const std::vector<Recording>& history);

}  // namespace wt
