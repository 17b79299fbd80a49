#pragma once

#include <warptune/runtime.hpp>

#include "tuner/workbench.hpp"

namespace wt {

// Microseconds for one call.
struct CallTimes {
  double chained = 0;  // in a graph of back-to-back calls
  double alone = 0;    // in a graph, between ordinary kernels, without their time
  double host = 0;     // that the calling thread spends, outside a graph
};

struct BenchmarkResult {
  warptune_selection selection{};
  CallTimes ours;
  CallTimes baseline;       // zeros where there is none
  double bare_host_us = 0;  // of the driver's launch alone, with the same kernel and attributes
};

// The last two take only the chained times: in few rounds, or at the card's power limit.
enum class BenchmarkMode { kFull, kQuick, kSustained };

// Checks what libruntime launches for the bench's problem, and times it in turns with the operation's baseline.
// `cubin_of` supplies the selected kernel's code, for the bare launch.
BenchmarkResult benchmark(const warptune::Operation& prepared, const Operation& operation, const Gpu& gpu,
                          Workbench& bench, const std::function<Cubin(const CompileJob&)>& cubin_of,
                          BenchmarkMode mode);

}  // namespace wt
