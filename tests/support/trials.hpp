#pragma once

#include "tests/support/rig.hpp"

namespace wt::test {

struct Trial {
  std::string problem;
  Placement placement{.rotates = false};
};

// Sees each kernel that was right, while its output is still there.
using AfterTrial = std::function<void(Workbench& bench, const Launcher& launch)>;

// Checks `each` configs of every template that can take a trial. Returns how many were checked.
std::size_t check_trials(Rig& rig, const Operation& operation, const std::vector<Trial>& trials, std::size_t each,
                         const AfterTrial& after = {});

}  // namespace wt::test
