// Warp-level matrix multiplication (sm_80; FP8 from sm_89).
#pragma once

#include "common/fragment.cuh"
#include "common/types.cuh"

// Four 8 x 16-byte matrices. Lanes 8i to 8i + 7 name the rows of the i-th.
template <bool Transpose>
__device__ uint4 load_matrices(const uint4& row) {
  uint4 m;
  if constexpr (Transpose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(shared_address(&row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(shared_address(&row))
                 : "memory");
  }
  return m;
}

#define MMA_ASM(SUMS, TYPES)                                                                           \
  asm("mma.sync.aligned." TYPES ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(SUMS.x), "+f"(SUMS.y), "+f"(SUMS.z), "+f"(SUMS.w)                                         \
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))

// sums[16, 8] += a[16, 32 bytes] * b[8, 32 bytes]^T
template <int Dtype>
__device__ void multiply_add(float4& sums, uint4 a, uint2 b) {
  if constexpr (Dtype == bf16) MMA_ASM(sums, "m16n8k16.row.col.f32.bf16.bf16");
  if constexpr (Dtype == fp16) MMA_ASM(sums, "m16n8k16.row.col.f32.f16.f16");
  if constexpr (Dtype == fp8) MMA_ASM(sums, "m16n8k32.row.col.f32.e4m3.e4m3");
}
