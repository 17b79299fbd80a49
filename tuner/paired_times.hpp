#pragma once

#include <vector>

// At its power limit a GPU's clock steps by 10% or more, for tens of milliseconds at a time. Samples that were taken
// one right after the other mostly share a clock rate, so arms are compared by the ratios of such pairs.
namespace wt {

double median(std::vector<double> samples);

struct Sample {
  std::size_t arm;
  double us;
};

struct PairedTimes {
  std::vector<double> us;  // of each arm, at the median clock rate of the run
  double error = 0;        // roughly the standard error of each, as a share
};

// The samples are in the order in which they were taken, and every arm has some.
PairedTimes fit_paired_times(const std::vector<Sample>& samples, std::size_t arms);

}  // namespace wt
