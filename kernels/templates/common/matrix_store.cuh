// Lets the warps of a warpgroup write 16-bit fragments, transposed, for each other (sm_90).
#pragma once

#include "common/types.cuh"

// The inverse of load_matrices<true>.
__device__ inline void store_transposed_matrices(uint4& row, uint4 matrices) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
               :
               : "r"(shared_address(&row)), "r"(matrices.x), "r"(matrices.y), "r"(matrices.z), "r"(matrices.w)
               : "memory");
}

// Barrier 0 is that of __syncthreads.
__device__ inline void sync_warpgroup(unsigned group) { asm volatile("bar.sync %0, 128;" ::"r"(group + 1) : "memory"); }
