// How the Hopper templates bring 128 bytes of K of a tile's operands into shared memory.
#pragma once

#include "common/tma.cuh"
#include "steps.cuh"
#include "tiles.cuh"

__device__ inline int input_tile_bytes(const Arguments& args, int rows = tile_m) {
  return min(int(args.m), rows) * 128;
}

template <class Visit>
__device__ void for_each_weight_box(const Arguments& args, const Tile& tile, int first_k, Visit visit) {
#pragma unroll
  for (int offset = 0; offset < planes * tile_n; offset += w_layout == kn ? 64 : tile_n) {
    const int row = weight_row(args, offset / tile_n, tile.first_column + offset % tile_n);
    const MatrixCorner corner = w_layout == kn ? MatrixCorner{first_k, row} : MatrixCorner{row, first_k};
    if constexpr (grouped) {
      visit(offset, StackCorner{tile.group, corner.row, corner.column});
    } else {
      visit(offset, corner);
    }
  }
}

template <bool Multicast = false>
__device__ void load_weights(const Arguments& args, const Tile& tile, int first_k, WeightTile& to, Barrier& arrived,
                             unsigned blocks = 0) {
  for_each_weight_box(args, tile, first_k, [&](int offset, auto corner) {
    load_tile<Multicast>(to.bytes[offset], args.w_map, corner, arrived,
                         args.evict_first ? Eviction::kFirst : Eviction::kNormal, blocks);
  });
}

__device__ inline void prefetch_weights(const Arguments& args, const Tile& tile, int first_k) {
  for_each_weight_box(args, tile, first_k, [&](int, auto corner) {
    prefetch_tile_to_l2(args.w_map, corner, args.evict_first ? Eviction::kFirst : Eviction::kNormal);
  });
}

template <bool Multicast = false>
__device__ void load_inputs(const Arguments& args, const Tile& tile, int first_k, InputTile& to, Barrier& arrived,
                            unsigned blocks = 0) {
  load_tile<Multicast>(&to, args.x_map, MatrixCorner{tile.top, first_k}, arrived, Eviction::kNormal, blocks);
}
