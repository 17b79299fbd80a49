#pragma once

#include "tools/command.hpp"

namespace wt {

// `warptune report --compare`. Returns the exit status.
int compare_with_old(const Invocation& invocation);

}  // namespace wt
