#pragma once

#include "tuner/timing.hpp"

// The vendor's library, in its two roles. The bench has dense tensors, and `rough_us` is a guess at a call's time.
namespace wt {

struct LibraryArm {
  std::string name;
  Launcher launch;
};

// As a yardstick: its fastest algorithm, with ample workspace. Nothing, if it cannot do this problem here.
std::optional<LibraryArm> best_baseline(const Operation& operation, Workbench& bench, const Timer& timer,
                                        double rough_us);

// As a candidate: the fastest that needs no workspace and passes the same checks as a template.
std::optional<LibraryArm> best_library_candidate(const Operation& operation, Workbench& bench, const Timer& timer,
                                                 double rough_us);

}  // namespace wt
