// How the general template fills a stage. The sparse operations replace this file.
#pragma once

#include "tiles.cuh"

__device__ inline Tensor<const Element<dtype>, 2> weight_plane(const Arguments& args, const Tile& tile, int plane) {
  const auto w = of_group(args.w, tile.group);
  const int first = weight_row(args, plane, 0);
  return {w_layout == kn ? &w(0, first) : &w(first, 0), {w.stride[0]}};
}

template <class Stage>
__device__ void load(const Arguments& args, Stage& stage, const Tile& tile, int first_k) {
  stage.x.template start<threads>(args.x, tile.end_row, args.k, tile.first_row, first_k);
#pragma unroll
  for (int plane = 0; plane < planes; ++plane) {
    const auto w = weight_plane(args, tile, plane);
    if (w_layout == kn) stage.w[plane].template start<threads>(w, args.k, args.n, first_k, tile.first_column);
    if (w_layout == nk) stage.w[plane].template start<threads>(w, args.n, args.k, tile.first_column, first_k);
  }
}

// Once this thread's copies have arrived.
template <class Stage>
__device__ void finish_load(const Arguments& args, Stage& stage, const Tile& tile, int first_k) {
  stage.x.template straighten<threads>(args.x, tile.first_row);
#pragma unroll
  for (int plane = 0; plane < planes; ++plane) {
    stage.w[plane].template straighten<threads>(weight_plane(args, tile, plane),
                                                w_layout == kn ? first_k : tile.first_column);
  }
}
