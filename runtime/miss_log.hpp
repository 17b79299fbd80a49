#pragma once

#include <optional>

#include "base/files.hpp"
#include "runtime/miss_counter.hpp"

// The process's record of misses. A thread of its own writes the file, so a launch does no I/O.
namespace wt {

// Null while nothing is recorded.
MissCounter* active_miss_counter();

// With no folder, it saves and stops.
void record_misses(const std::optional<fs::path>& folder);
// Follows WARPTUNE_MISSES, unless `record_misses` has been called.
void record_misses_by_default();
void save_misses();

// The thread waits for this, because a process may fork until it starts CUDA.
void note_use_of_cuda();

}  // namespace wt
