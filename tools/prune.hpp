#pragma once

#include "tools/command.hpp"

namespace wt {

Command prune_command();

}  // namespace wt
