#pragma once

#include <string_view>

namespace wt {

// Whether a cubin from NVRTC holds an illegal instruction that ptxas 13.0 makes of some `cp.async` with a cache hint.
// It does so where it splits the shared address into a uniform part and the rest, so any config may be the unlucky one.
bool has_broken_copy(std::string_view image);

}  // namespace wt
