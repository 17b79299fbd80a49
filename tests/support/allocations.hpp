#pragma once

#include <cstddef>

namespace wt::test {

// Calls of operator new by this thread, those inside libruntime included.
std::size_t allocations_so_far();

}  // namespace wt::test
