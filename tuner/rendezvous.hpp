#pragma once

#include "runtime/ranks.hpp"
#include "tuner/process.hpp"
#include "workloads/shard.hpp"

namespace wt {

// Connects the processes of one launch to their rank 0: at `address` (HOST:PORT), or else through a local socket that
// is named after the launcher's job. No wait for a rank outlasts `timeout`.
Ranks connect_ranks(const Shard& task, const std::optional<std::string>& address, Seconds timeout,
                    const Environment& environment);

}  // namespace wt
