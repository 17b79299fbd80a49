#pragma once

#include "tests/support/rig.hpp"

namespace wt::test {

struct Trial {
  std::string problem;
  Placement placement{.rotates = false};
};

// Checks `each` configs of every template that can take a trial. Returns how many were checked.
std::size_t check_trials(Rig& rig, const Operation& operation, const std::vector<Trial>& trials, std::size_t each);

}  // namespace wt::test
