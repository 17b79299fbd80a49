// How the general template fills a stage. The sparse operations replace this file.
#pragma once

#include "common/async_tile.cuh"
#include "tiles.cuh"

template <class Stage>
__device__ void load(const Arguments& args, Stage& stage, const Tile& tile, int first_k) {
  const auto w = of_group(args.w, tile.group);
  stage.x.template fill<threads>(args.x, tile.end_row, args.k, tile.first_row, first_k);
#pragma unroll
  for (int plane = 0; plane < planes; ++plane) {
    const int first = weight_row(args, plane, 0);
    auto& to = stage.w[plane];
    if constexpr (w_layout == kn) {
      to.template fill<threads>({w.data + first, {w.stride[0]}}, args.k, args.n, first_k, tile.first_column);
    } else {
      to.template fill<threads>({&w(first, 0), {w.stride[0]}}, args.n, args.k, tile.first_column, first_k);
    }
  }
}
