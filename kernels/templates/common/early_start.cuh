// What a memory-bound kernel can do while the previous kernel still runs.
#pragma once

#include "common/dependent_launch.cuh"
#include "common/types.cuh"

// Safe before the wait, since every write passes through L2.
__device__ inline void prefetch_to_l2(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// A thread's `Count` packs, `step` apart, as far as they lie within the `left` elements of its row.
template <int Count, class T>
__device__ void prefetch_packs(const T* first, int step, int left) {
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (i * step < left) prefetch_to_l2(first + i * step);
  }
}

// Only a grid's first blocks start early, so only those gain by a prefetch.
__device__ inline bool is_in_first(int megabytes, int64 bytes_per_block) {
  return blockIdx.x * bytes_per_block < int64(megabytes) << 20;
}

// The next kernel may start at once if `handover` is 0, after the wait if it is 1, and else as this kernel ends. An
// early one hides its launch, but its waiting blocks take room, and may land unevenly on the SMs.
__device__ inline void wait_and_hand_over(int handover) {
  if (handover == 0) let_next_kernel_start();
  wait_for_previous_kernel();
  if (handover == 1) let_next_kernel_start();
}
