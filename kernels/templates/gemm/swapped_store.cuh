// Stores a swapped tile, in which a warp has 16 columns of y for all the tile's rows.
//
// Rows of 32 bytes would be slow to store, so a warpgroup transposes 64 x 64 outputs at a time. Each warp writes into
// all four outboxes, and then sends its own:
//
//              from warp 0    1    2    3
//   outbox 0      +------+----+----+----+  16 rows of y
//   ...           +------+----+----+----+
#pragma once

#include "common/matrix_store.cuh"
#include "common/mma.cuh"
#include "persistent_block.cuh"

class SwappedStore {
 public:
  __device__ SwappedStore(const Arguments& args, Shared& shared, unsigned warp)
      : args_(args), shared_(shared), warp_(warp) {}

  __device__ void store(const Order& order, const Tile& tile, const Sums& sums) const {
    StagedStore& own = shared_.outbox(warp_);
    const int rounds = ceil_div(tile.end_row - tile.top, 64) * kAcross;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
      const int top = tile.top + round / kAcross * 64 + warp_ % 4 * 16;
      const int left = tile.first_column + slab_top(warp_, round % kAcross);
      const bool has_rows = own.open(args_, tile, top, left, 1);
      sync_warpgroup(warp_ / 4);
      // Registers cannot be indexed, so each round has its own code.
#pragma unroll
      for (int i = 0; i < ceil_div(tile_m, 64) * kAcross; ++i) {
        if (i == round) write(order, sums, i % kAcross, i / kAcross * 8);
      }
      publish_shared_writes();
      sync_warpgroup(warp_ / 4);
      if (has_rows) own.send(args_, tile, top, left, 1);
    }
  }

 private:
  static constexpr int kAcross = ceil_div(slabs, planes);

  // The j-th fragment's values before the residual.
  __device__ float4 activated(const Order& order, const Sums& sums, int slab, int j) const {
    const float* input_scales = order.input_scales + (row_scales ? j * 8 + lane_ % 4 * 2 : 0);
    const auto linears = [&](int slab) -> float4 {
      const WeightTerms* terms = order.weights + (kHasColumnTerms ? warp_top(warp_, slab) + lane_ / 4 : 0);
      const WeightTerms upper = terms[0], lower = terms[kHasColumnTerms * 8];
      const float left = input_scales[0], right = input_scales[row_scales];
      const float4 sum = sums[slab][j];
      return {linear(sum.x, left, upper), linear(sum.y, right, upper), linear(sum.z, left, lower),
              linear(sum.w, right, lower)};
    };
    return activate(linears(slab), linears(slab + planes - 1));
  }

  __device__ void write(const Order& order, const Sums& sums, int slab, int first_fragment) const {
    constexpr int kBoxes = 4;
    float4 values[2 * kBoxes];
#pragma unroll
    for (int j = 0; j < 2 * kBoxes; ++j)
      values[j] = activated(order, sums, slab, min(first_fragment + j, kFragments - 1));
#pragma unroll
    for (int box = 0; box < min(kBoxes, (kFragments - first_fragment) / 2); ++box) {
      StagedStore& outbox = shared_.outbox(warp_ / 4 * 4 + box);
      uint4& row = outbox.chunk(lane_ / 16 * 8 + lane_ % 8, warp_ % 4 * 2 + lane_ / 8 % 2);
      uint4 words = residual ? load_matrices<true>(row) : uint4();
      auto* pair = reinterpret_cast<OutputFragment*>(&words);
      pair[0] = outputs(values[2 * box], pair[0]), pair[1] = outputs(values[2 * box + 1], pair[1]);
      store_transposed_matrices(row, words);
    }
  }

  const Arguments& args_;
  Shared& shared_;
  const unsigned warp_, lane_ = threadIdx.x % 32;
};
