#pragma once

#include "tools/command.hpp"

namespace wt {

int serve(const Invocation& invocation);
int sync_with_service(const Invocation& invocation);

}  // namespace wt
