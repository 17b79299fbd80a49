// Tile copies by the tensor memory accelerator (sm_90). What lies outside the tensor is read as zeros.
#pragma once

#include "common/barrier.cuh"

// L2 eviction policies, as `createpolicy.fractional` encodes them.
enum class Eviction : uint64 { kNormal = 0x1000000000000000, kFirst = 0x12F0000000000000 };

// Where a tile starts in a matrix, or in a stack of matrices.
struct MatrixCorner {
  int row, column;
};
struct StackCorner {
  int matrix, row, column;
};

// True in one lane of a converged warp. Copies take warp-wide operands, and this shows the compiler that it has them.
__device__ inline bool elect_one() {
  int elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

__device__ inline void prefetch_tensor_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// clang-format off
#define TMA_LOAD(RANK, MULTICAST, COORDINATES, MASK, ...)                                                      \
  asm volatile("cp.async.bulk.tensor." RANK ".shared::cluster.global.mbarrier::complete_tx::bytes" MULTICAST   \
               ".L2::cache_hint [%0], [%1, {" COORDINATES "}], [%2], " MASK "%3;"                              \
               :: "r"(shared_address(to)), "l"(&map), "r"(arrived.address()), "l"(uint64(eviction)),           \
                  "h"(blocks), __VA_ARGS__ : "memory")
#define TMA_FUNCTIONS(CORNER, RANK, COORDINATES, PREFETCHED, ...)                                              \
  template <bool Multicast = false>                                                                            \
  __device__ void load_tile(void* to, const TensorMap& map, CORNER at, Barrier& arrived, Eviction eviction,    \
                            unsigned short blocks = 0) {                                                       \
    if constexpr (Multicast) TMA_LOAD(RANK, ".multicast::cluster", COORDINATES, "%4, ", __VA_ARGS__);          \
    else TMA_LOAD(RANK, "", COORDINATES, "", __VA_ARGS__);                                                     \
  }                                                                                                            \
  __device__ inline void prefetch_tile_to_l2(const TensorMap& map, CORNER at, Eviction eviction) {             \
    asm volatile("cp.async.bulk.prefetch.tensor." RANK ".L2.global.L2::cache_hint [%0, {" PREFETCHED "}], %1;" \
                 :: "l"(&map), "l"(uint64(eviction)), __VA_ARGS__ : "memory");                                 \
  }

// A multicast load goes to the same place, and counts on the same barrier, in each block of the mask `blocks`.
// A prefetch is safe while another kernel writes the tile, since every write passes through L2.
TMA_FUNCTIONS(MatrixCorner, "2d", "%5, %6", "%2, %3", "r"(at.column), "r"(at.row))
TMA_FUNCTIONS(StackCorner, "3d", "%5, %6, %7", "%2, %3, %4", "r"(at.column), "r"(at.row), "r"(at.matrix))

// Rows are cut at the tensor's edge, but only in whole 16 bytes.
// The threads that wrote `from` must have called publish_shared_writes.
__device__ inline void store_tile(const TensorMap& map, MatrixCorner at, const void* from) {
  // clang-format on
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&map),
               "r"(at.column), "r"(at.row), "r"(shared_address(from))
               : "memory");
}

__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until this thread's committed stores have read their tiles.
__device__ inline void wait_for_store_reads() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }
