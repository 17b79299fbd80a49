// Copies to shared memory of data that is read once, from addresses that each lane works out for itself (sm_80).
#pragma once

#include "common/async_tile.cuh"

#define STREAMING_COPY_ASM(HINTS, POLICY)                                                \
  asm volatile("cp.async.cg.shared.global" HINTS " [%0], [%1], 16, %2" POLICY ";"        \
               :                                                                         \
               : "r"(shared_address(&to)), "l"(from), "r"(is_real ? 16 : 0), "l"(policy) \
               : "memory")

// Starts to copy 16 bytes, or to write zeros unless `is_real`. A miss in L2 fetches `Promotion` bytes: 128 or 256.
template <bool EvictFirst, int Promotion>
__device__ void start_streaming_copy(uint4& to, const void* from, bool is_real) {
  uint64 policy = 0;
  if constexpr (EvictFirst) asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  if constexpr (EvictFirst && Promotion == 256) STREAMING_COPY_ASM(".L2::cache_hint.L2::256B", ", %3");
  if constexpr (EvictFirst && Promotion == 128) STREAMING_COPY_ASM(".L2::cache_hint.L2::128B", ", %3");
  if constexpr (!EvictFirst && Promotion == 256) STREAMING_COPY_ASM(".L2::256B", "");
  if constexpr (!EvictFirst && Promotion == 128) STREAMING_COPY_ASM(".L2::128B", "");
}

// wait_for_copies, for a count up to `Most` that is not a constant.
template <int Most>
__device__ void wait_for_copies_but(int pending) {
  if (pending >= Most) return wait_for_copies<Most>();
  if constexpr (Most > 0) wait_for_copies_but<Most - 1>(pending);
}

// Safe while another kernel writes the bytes, since every write passes through L2. Both the address and the size are
// multiples of 16. It does nothing before sm_90.
__device__ inline void prefetch_bytes_to_l2(const void* from, int bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
#endif
}
