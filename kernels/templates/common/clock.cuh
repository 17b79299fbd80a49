#pragma once

#include "common/types.cuh"

// The GPU's wall clock. It goes on while another process has the GPU.
__device__ inline uint64 wall_clock_ns() {
  uint64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}
