#pragma once

#include "tools/command.hpp"
#include "tuner/task.hpp"
#include "workloads/shard.hpp"

namespace wt {

inline constexpr const char* kWorkloadUsage =
    "(OP NAME=VALUE[,VALUE...]... | --model FILE [--tp N] | --shapes FILE) [OPTION=VALUE...]";

// `flags`, with those that name a workload.
std::vector<Flag> with_workload_flags(std::vector<Flag> flags);

// The distinct problems that the command line names. What they leave out is reported on stderr.
std::vector<Shape> read_shapes(const Invocation& invocation);
std::vector<Task> read_workload(const Invocation& invocation, const Shard& shard = {});

Command shapes_command();

}  // namespace wt
