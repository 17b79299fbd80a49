#pragma once

#include "tools/command.hpp"
#include "tuner/task.hpp"

namespace wt {

// `flags`, with those that name a workload.
std::vector<Flag> with_workload_flags(std::vector<Flag> flags);

// The distinct problems that the command line names.
std::vector<Task> read_workload(const Invocation& invocation);

}  // namespace wt
