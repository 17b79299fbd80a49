#pragma once

#include "tools/command.hpp"

namespace wt {

Command report_command();

// The same page, which asks the service that sent it for its data.
std::string dashboard_page();

}  // namespace wt
