// How a warp of the general template multiplies its part of a stage.
#pragma once

#include "common/mma.cuh"
#include "common/shifted_tile.cuh"
#if __CUDA_ARCH__ == 900
#include "common/barrier.cuh"
#include "common/wgmma.cuh"
#endif

constexpr int kWarpM = tile_m / warps_m, kWarpN = tile_n / warps_n;
constexpr bool kTransposedW = w_layout == kn;
constexpr int kWeightRows = kTransposedW ? block_k : tile_n, kWeightChunks = kTransposedW ? tile_n / 8 : 8;

struct Stage {
  ShiftedTile<Element<dtype>, tile_m, 8> x;
  ShiftedTile<Element<dtype>, kWeightRows, kWeightChunks> w[planes];
};

using Sums = float4[planes][kWarpM / 16][kWarpN / 8];

// Of a warp's part, within its tile.
struct Corner {
  int row, column;
};

// A stage has four slices of K. Each is read into registers while the one before it is multiplied, so the tensor cores
// still have work while the block changes stages.
class Multiplier {
 public:
  __device__ explicit Multiplier(Corner warp) : warp_(warp) {}

  __device__ void enter(Stage& stage) {
    if (!uses_wgmma) read(stage, 0);
  }

  // Afterwards the stage is no longer needed.
  __device__ void multiply_most(Stage& stage, Sums& sums) {
    if (uses_wgmma) return multiply_as_warpgroup(stage, sums);
#pragma unroll
    for (int slice = 0; slice < 3; ++slice) {
      read(stage, slice + 1);
      multiply(slice, sums);
    }
  }

  // May follow the next stage's `enter`.
  __device__ void multiply_rest(Sums& sums) const {
    if (!uses_wgmma) multiply(3, sums);
  }

 private:
  __device__ void read(Stage& stage, int slice) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < kWarpM / 16; ++i)
      x_[slice % 2][i] = load_matrices<false>(stage.x.below(warp_.row + lane % 16, i * 16, slice * 2 + lane / 16));
#pragma unroll
    for (int j = 0; j < planes * kPairs; ++j) {
      auto& w = stage.w[j / kPairs];
      const int column = warp_.column + lane / 16 * 8, across = j % kPairs * 16;
      w_[slice % 2][j] =
          load_matrices<kTransposedW>(kTransposedW ? w.below(lane % 16, slice * 16, (column + across) / 8)
                                                   : w.below(column + lane % 8, across, slice * 2 + lane / 8 % 2));
    }
  }

  __device__ void multiply(int slice, Sums& sums) const {
#pragma unroll
    for (int j = 0; j < planes * kPairs; ++j) {
      const uint4 w = w_[slice % 2][j];
#pragma unroll
      for (int i = 0; i < kWarpM / 16; ++i) {
        multiply_add<dtype>(sums[j / kPairs][i][j % kPairs * 2], x_[slice % 2][i], {w.x, w.y});
        multiply_add<dtype>(sums[j / kPairs][i][j % kPairs * 2 + 1], x_[slice % 2][i], {w.z, w.w});
      }
    }
  }

  __device__ void multiply_as_warpgroup(Stage& stage, Sums& sums) const {
#if __CUDA_ARCH__ == 900
    if constexpr (uses_wgmma) {
      begin_multiplies();
#pragma unroll
      for (int plane = 0; plane < planes; ++plane) {
        start_multiply<dtype>(sums[plane][0], reinterpret_cast<SwizzledTile<tile_m>&>(stage.x).from(0),
                              reinterpret_cast<SwizzledTile<tile_n>&>(stage.w[plane]).from(warp_.column), true);
      }
      commit_multiplies();
      wait_for_multiplies();
      finished(sums);
    }
#endif
  }

  static constexpr int kPairs = kWarpN / 16;  // of fragments, across one plane

  const Corner warp_;
  uint4 x_[2][kWarpM / 16], w_[2][planes * kPairs];
};
