#pragma once

#include "kernels/problem.hpp"

namespace wt {

inline constexpr std::size_t kExpectedBytes = 16;     // the size of `Expected`
inline constexpr std::size_t kColdBytes = 256 << 20;  // twice the largest L2
// Of a limit on GPU memory, the part that is left to the driver: its context, code and graphs.
inline constexpr std::size_t kContextBytes = 896 << 20;
inline constexpr std::size_t kLeastMemoryLimit = 1536 << 20;

// Throws if the problem's tensors and their checks cannot fit under the limit.
void check_footprint(const Operation& operation, const Values& problem, std::size_t limit_bytes);

}  // namespace wt
