// Warpgroup matrix multiplication from shared memory (sm_90a).
#pragma once

#include "common/types.cuh"

// Rows of 128 bytes of K, as a tensor map with a 128-byte swizzle writes them.
template <int Rows>
struct alignas(1024) SwizzledTile {
  unsigned char bytes[Rows][128];

  __device__ uint64 descriptor(int first_row = 0) const {
    constexpr uint64 kLayout = 1ull << 16 | (1024ull >> 4) << 32 | 1ull << 62;  // 8 rows are 1024 bytes apart
    return (shared_address(bytes) + first_row * 128 & 0x3ffff) >> 4 | kLayout;
  }
};

// An asm statement takes only literal text, so the operands of each width are spelled out.
// clang-format off
#define WGMMA_NAMES_8 "%3,%4,%5,%6"
#define WGMMA_NAMES_16 WGMMA_NAMES_8 ",%7,%8,%9,%10"
#define WGMMA_NAMES_32 WGMMA_NAMES_16 ",%11,%12,%13,%14,%15,%16,%17,%18"
#define WGMMA_NAMES_64 WGMMA_NAMES_32 ",%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34"
#define WGMMA_NAMES_128 WGMMA_NAMES_64 ",%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50" \
                                       ",%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66"
#define WGMMA_SUMS_8(i) "+f"(sums[i].x), "+f"(sums[i].y), "+f"(sums[i].z), "+f"(sums[i].w)
#define WGMMA_SUMS_16(i) WGMMA_SUMS_8(i), WGMMA_SUMS_8(i + 1)
#define WGMMA_SUMS_32(i) WGMMA_SUMS_16(i), WGMMA_SUMS_16(i + 2)
#define WGMMA_SUMS_64(i) WGMMA_SUMS_32(i), WGMMA_SUMS_32(i + 4)
#define WGMMA_SUMS_128(i) WGMMA_SUMS_64(i), WGMMA_SUMS_64(i + 8)
#define WGMMA_ASM(WIDTH, TYPES, TRANSPOSES)                                                     \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #WIDTH \
               TYPES " {" WGMMA_NAMES_##WIDTH "}, %0, %1, p, 1, 1" TRANSPOSES "; }"             \
               : "+l"(a), "+l"(b), "+r"(accumulate), WGMMA_SUMS_##WIDTH(0))
#define WGMMA_WIDTH(WIDTH)                                                                   \
  template <int Dtype>                                                                       \
  __device__ void wgmma(float4 (&sums)[WIDTH / 8], uint64 a, uint64 b, int accumulate) {     \
    if constexpr (Dtype == fp8) WGMMA_ASM(WIDTH, "k32.f32.e4m3.e4m3", "");                   \
    if constexpr (Dtype == bf16) WGMMA_ASM(WIDTH, "k16.f32.bf16.bf16", ", 0, 0");            \
    if constexpr (Dtype == fp16) WGMMA_ASM(WIDTH, "k16.f32.f16.f16", ", 0, 0");              \
  }
WGMMA_WIDTH(8) WGMMA_WIDTH(16) WGMMA_WIDTH(32) WGMMA_WIDTH(64) WGMMA_WIDTH(128)

// Starts sums[64, 8 * Fragments] (+)= a[64, 128 bytes] * b[8 * Fragments, 128 bytes]^T. Each warp gets 16 rows. In a
// fragment, a lane holds rows lane / 4 (x, y) and lane / 4 + 8 (z, w) at columns lane % 4 * 2 and the next.
template <int Dtype, int Fragments>
__device__ void start_multiply(float4 (&sums)[Fragments], uint64 a, uint64 b, bool accumulate) {
  // clang-format on
#pragma unroll
  for (int slice = 0; slice < 4; ++slice) wgmma<Dtype>(sums, a + 2 * slice, b + 2 * slice, accumulate || slice > 0);
}

__device__ inline void begin_multiplies() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void finish_multiplies() {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

// Keeps the compiler from reading a fragment before finish_multiplies.
__device__ inline float4 finished(float4& sums) {
  asm volatile("" : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)::"memory");
  return sums;
}
