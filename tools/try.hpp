#pragma once

#include "tools/command.hpp"

namespace wt {

Command try_command();

}  // namespace wt
