#pragma once

#include "tools/command.hpp"

namespace wt {

Command replay_command();

}  // namespace wt
