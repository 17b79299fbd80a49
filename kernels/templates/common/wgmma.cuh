// Warpgroup matrix multiplication from shared memory (sm_90a).
#pragma once

#include "common/types.cuh"
#include "common/wgmma_widths.cuh"

template <bool Transposed>
struct Operand {
  unsigned place;  // the descriptor's low word, which counts 16 bytes

  __device__ Operand operator+(unsigned bytes) const { return {place + bytes / 16}; }

  // The descriptor of the i-th 32 bytes of K: swizzled by 128 bytes, with eight lines every 1024.
  __device__ uint64 slice(int i) const { return place + i * (Transposed ? 128 : 2) | 64ull << 32 | 1ull << 62; }
};

// Rows of 128 bytes of K, as a tensor map with a 128-byte swizzle writes them. Transposed, for 16-bit types, each 64
// rows are one box with K as its outer axis.
template <int Rows, bool Transposed = false>
struct alignas(1024) SwizzledTile {
  unsigned char bytes[Rows][128];

  __device__ Operand<Transposed> from(int first_row) const {
    constexpr unsigned kBoxPitch = Transposed ? 8192 / 16 : 1;
    return {((shared_address(bytes) & 0x3ffff) / 16 | kBoxPitch << 16) + first_row * 8};
  }
};

// clang-format off
template <int Dtype> struct WgmmaTypes;
template <> struct WgmmaTypes<fp8> { static constexpr char kText[] = "k32.f32.e4m3.e4m3"; };
template <> struct WgmmaTypes<bf16> { static constexpr char kText[] = "k16.f32.bf16.bf16"; };
template <> struct WgmmaTypes<fp16> { static constexpr char kText[] = "k16.f32.f16.f16"; };
template <int Dtype, bool A, bool B> struct WgmmaTransposes { static constexpr char kText[] = {',', '0' + A, ',', '0' + B, 0}; };
template <> struct WgmmaTransposes<fp8, false, false> { static constexpr char kText[] = " "; };
// clang-format on

// Starts sums[64, 8 * Fragments] (+)= a[64, 128 bytes] * b[8 * Fragments, 128 bytes]^T. Each warp gets 16 rows. In a
// fragment, a lane holds rows lane / 4 (x, y) and lane / 4 + 8 (z, w) at columns lane % 4 * 2 and the next.
template <int Dtype, int Fragments, bool A, bool B>
__device__ void start_multiply(float4 (&sums)[Fragments], Operand<A> a, Operand<B> b, bool accumulate) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    wgmma<WgmmaTypes<Dtype>, WgmmaTransposes<Dtype, A, B>>(sums, a.slice(i), b.slice(i), accumulate || i > 0);
  }
}

__device__ inline void begin_multiplies() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_multiplies() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all but the last `Pending` commits.
template <int Pending = 0>
__device__ void wait_for_multiplies() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from reading fragments before wait_for_multiplies.
__device__ inline void finished(float4& sums) {
  asm volatile("" : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)::"memory");
}
template <class T, int Count>
__device__ void finished(T (&sums)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) finished(sums[i]);
}

// Warpgroups that need few registers give them to those that need many. All four warps must call.
template <int Registers>
__device__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
__device__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}
