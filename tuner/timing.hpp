#pragma once

#include "tuner/workbench.hpp"

// Times come from a CUDA graph of back-to-back calls whose inputs are not in L2.
namespace wt {

double median(std::vector<double> samples);

// A quick time for ranking. It stops after one sample that is over `cutoff_us`.
double screen_us(const Workbench& bench, const Launcher& launch, double rough_us, double cutoff_us);

// A careful time for each arm. Arms take turns, so that a drifting clock rate touches all alike.
std::vector<double> interleaved_us(const Workbench& bench, const std::vector<Launcher>& arms, double rough_us, int rounds);

}  // namespace wt
