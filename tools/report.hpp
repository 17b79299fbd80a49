#pragma once

#include "tools/command.hpp"

namespace wt {

Command report_command();

}  // namespace wt
