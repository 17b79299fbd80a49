#pragma once

#include "tuner/workbench.hpp"

namespace wt {

// A launcher for each algorithm that cuBLASLt's heuristic offers for d = a * b, or none where it is not installed.
std::vector<Launcher> cublaslt_algorithms(const Operation& operation, const Values& call);

// Maps the library, which is large, without touching the GPU.
void preload_cublaslt();

// The fastest algorithm of the operation's baseline library, if it has one that can do this problem here.
std::optional<Launcher> best_baseline(const Operation& operation, Workbench& bench, double rough_us);

}  // namespace wt
