// Copies to shared memory of data that is read once, from addresses that each lane works out for itself (sm_80).
#pragma once

#include "common/async_tile.cuh"

// ptxas 13.0 breaks some copies that have a cache hint. A kernel with one is compiled again, with this macro.
#ifdef WITHOUT_COPY_HINTS
constexpr bool kHasCopyHints = false;
#else
constexpr bool kHasCopyHints = true;
#endif

// Starts to copy 16 bytes, or to write zeros unless `is_real`. A miss in L2 fetches the whole line.
template <bool EvictFirst>
__device__ void start_streaming_copy(uint4& to, const void* from, bool is_real) {
  const int bytes = is_real ? 16 : 0;
  if constexpr (EvictFirst && kHasCopyHints) {
    uint64 policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, %2, %3;"
                 :
                 : "r"(shared_address(&to)), "l"(from), "r"(bytes), "l"(policy)
                 : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                 :
                 : "r"(shared_address(&to)), "l"(from), "r"(bytes)
                 : "memory");
  }
}

// wait_for_copies, for a count up to `Most` that is not a constant.
template <int Most>
__device__ void wait_for_copies_but(int pending) {
  if (pending >= Most) return wait_for_copies<Most>();
  if constexpr (Most > 0) wait_for_copies_but<Most - 1>(pending);
}
