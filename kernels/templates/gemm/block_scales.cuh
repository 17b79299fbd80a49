// Brings block scales to the Hopper templates' consumers. A warp of its own copies those of eight blocks of K at a
// time, since they share a sector of memory.
#pragma once

#include "common/async_tile.cuh"
#include "common/pipeline.cuh"
#include "tiles.cuh"

// Those of one block of K: for each row from the tile's top, and for each scale_span rows of its weights.
struct alignas(8) TileScales {
  float x[block_scales ? tile_m : 1];
  float w[block_scales ? planes * tile_n / scale_span : 1];
};

class BlockScales {
 public:
  static constexpr unsigned kBatch = 8;
  using Box = Mailbox<TileScales[kBatch], scale_batches>;

  __device__ explicit BlockScales(Box& box) : box_(box) {}

  // Blocks past the end of K get zeros.
  __device__ void fetch(const Arguments& args, const Tile& tile, int first_block, int blocks) {
    const int lane = threadIdx.x % 32, all_blocks = ceil_div(int(args.k), block_k);
    const auto w_scale = of_group(args.w_scale, tile.group);
    for (int first = 0; first < blocks; first += kBatch, ++batch_) {
      TileScales& to = box_.blank(batch_)[lane % kBatch];
      const int block = first_block + first + lane % kBatch;
      const bool exists = block < all_blocks;
#pragma unroll 1
      for (int span = lane / kBatch; span < planes * tile_n / scale_span; span += 32 / kBatch) {
        const int column = min(tile.first_column + span * scale_span % tile_n, int(args.n) - 1);
        start_copy(to.w[span], &w_scale(weight_row(args, span * scale_span / tile_n, column) / 128, block), exists);
      }
      const int rows = exists ? args.m - lane / kBatch : 0;
      const float* from = &args.x_scale(tile.top + lane / kBatch, block);
#pragma unroll(tile_m % 32 == 0 ? 8 : 2)
      for (int row = 0; row < tile_m; row += 32 / kBatch, from += 32 / kBatch * args.x_scale.stride[0]) {
        start_copy(to.x[row + lane / kBatch], from, row < rows);
      }
      box_.post_after_copies(batch_);
    }
  }

  // A consumer takes a tile's batches in order, and releases each.
  __device__ const TileScales* take_batch() {
    box_.wait(batch_);
    return box_[batch_];
  }
  __device__ void release_batch() { box_.release(batch_++); }

  // The same, a block at a time.
  __device__ const TileScales& take(unsigned block) {
    if (block % kBatch == 0) take_batch();
    return box_[batch_][block % kBatch];
  }
  __device__ void release(unsigned block, unsigned blocks) {
    if (block % kBatch == kBatch - 1 || block == blocks - 1) release_batch();
  }

  // Another consumer takes these.
  __device__ void skip(unsigned blocks) { batch_ += ceil_div(blocks, kBatch); }

 private:
  Box& box_;
  unsigned batch_ = 0;
};
