#pragma once

#include "tuner/workbench.hpp"

// A time comes from a CUDA graph of back-to-back calls. L2 is flushed first, and no two calls share a copy of the
// inputs. Cycling through a few copies is not enough: loads that are marked evict-first leave part of each copy in L2.
namespace wt {

double median(std::vector<double> samples);

// A quick time for ranking. It stops after one sample that is over `cutoff_us`.
double screen_us(const Workbench& bench, const Launcher& launch, double rough_us, double cutoff_us);

// A careful time for each arm. Arms take turns, so that a drifting clock rate touches all alike.
std::vector<double> interleaved_us(const Workbench& bench, const std::vector<Launcher>& arms, double rough_us,
                                   int rounds);

}  // namespace wt
