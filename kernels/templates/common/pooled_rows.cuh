// Shares out the rows that block_mean pools, and its gradient fills.
//
// A tile is one block of rows, by up to 32 packs of columns. Launch blocks of (threads, tiles), of whole warps. A
// tile's threads lie across its columns first, so that a warp covers several short rows at once.
// Unless packs are `Whole`, their elements lie `lanes` apart.
#pragma once

#include "common/types.cuh"

template <int PackCount, bool Whole>
struct PooledRows {
  unsigned batch, head, block;
  int lanes;      // across a row: a power of two, up to 32
  int first_row;  // of this thread within the block, which takes every `row_step`-th from there
  int row_step;
  int column;
  int left;  // the columns from this thread's on; none for threads past the last tile

  __device__ explicit PooledRows(const auto& args) {
    const unsigned packs = ceil_div(unsigned(args.dim), PackCount), slabs = ceil_div(packs, 32u);
    const int lane_bits = min(32 - __clz(packs - 1), 5);
    lanes = 1 << lane_bits;
    first_row = threadIdx.x >> lane_bits;
    row_step = blockDim.x >> lane_bits;

    unsigned tile = blockIdx.x * blockDim.y + threadIdx.y;
    const auto take = [&](unsigned extent) {
      const unsigned index = tile % extent;
      tile /= extent;
      return index;
    };
    column = (slabs > 1 ? take(slabs) : 0) * 32 * PackCount + (threadIdx.x & (lanes - 1)) * (Whole ? PackCount : 1);
    block = take(unsigned(args.seq) / unsigned(args.block));
    head = take(args.heads);
    batch = tile;
    left = batch < args.batch ? args.dim - column : 0;
  }
};
