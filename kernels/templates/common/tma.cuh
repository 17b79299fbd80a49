// Tile copies by the tensor memory accelerator (sm_90). What lies outside the tensor arrives as zeros.
#pragma once

#include "common/barrier.cuh"

// L2 eviction policies, as `createpolicy.fractional` encodes them.
enum class Eviction : uint64 { kNormal = 0x1000000000000000, kFirst = 0x12F0000000000000, kLast = 0x14F0000000000000 };

// True in one lane of a converged warp. Copies take warp-wide operands, and this shows the compiler that it has them.
__device__ inline bool elect_one() {
  int elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

__device__ inline void prefetch_tensor_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

__device__ inline void load_tile(void* to, const TensorMap& map, int row, int column, Barrier& arrived,
                                 Eviction eviction) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(arrived.address()), "l"(uint64(eviction))
      : "memory");
}

// Safe while another kernel writes the tile, since every write passes through L2.
__device__ inline void prefetch_tile_to_l2(const TensorMap& map, int row, int column, Eviction eviction) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global.L2::cache_hint [%0, {%1, %2}], %3;" ::"l"(&map), "r"(column),
               "r"(row), "l"(uint64(eviction))
               : "memory");
}
