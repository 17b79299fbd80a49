// How the general template fills a stage. The sparse operations replace this file.
#pragma once

#include "general_multiply.cuh"
#include "tiles.cuh"

class Loader {
 public:
  __device__ Loader(const Arguments& args, const Tile& tile) : x_(args.x, tile.end_row, args.k, tile.first_row) {
    const auto w = of_group(args.w, tile.group);
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) {
      const int first = weight_row(args, plane, 0);
      w_[plane] = kTransposedW ? WeightFeed({&w(0, first), {w.stride[0]}}, args.k, args.n, tile.first_column)
                               : WeightFeed({&w(first, 0), {w.stride[0]}}, args.n, args.k, tile.first_column);
    }
  }

  // What lies past the end of K is zero.
  __device__ void start(Stage& stage, int first_k) const {
    x_.start(stage.x, first_k);
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) w_[plane].start(stage.w[plane], first_k);
  }

  // Once this thread's copies have arrived.
  __device__ void finish(Stage& stage) const {
    x_.straighten(stage.x);
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) w_[plane].straighten(stage.w[plane]);
  }

 private:
  using WeightFeed = TileFeed<Element<dtype>, kWeightRows, kWeightChunks, threads, kTransposedW>;

  TileFeed<Element<dtype>, tile_m, 8, threads> x_;
  WeightFeed w_[planes];
};
