#pragma once

#include "tools/command.hpp"
#include "tuner/problem_tuner.hpp"

// `tune` for collective operations.
namespace wt {

inline constexpr Flag kRendezvousFlag{"rendezvous", "HOST:PORT", "where rank 0 listens, for ranks on several hosts"};
inline constexpr Flag kTimeoutFlag{"timeout", "SECONDS", "of each wait for another rank's process (default: 120)"};

// Whether the tasks are collective and are to be measured here. Throws for a mixture.
bool is_collective_run(const Invocation& invocation, const std::vector<Task>& tasks);

// As one rank of the launcher that started this process, or else with a thread for each of a task's `ranks`.
int tune_collectively(const Invocation& invocation, const TuneSettings& settings, const std::vector<Task>& tasks);

}  // namespace wt
