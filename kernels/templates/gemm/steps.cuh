// The Hopper templates go through K in blocks of 128 bytes.
#pragma once

#include "common/wgmma.cuh"

using InputTile = SwizzledTile<tile_m>;
using WeightTile = SwizzledTile<planes * tile_n, w_layout == kn>;  // one plane after the other

// One block's share of K, in steps of `Blocks` times 128 bytes.
template <int Blocks>
struct Steps {
  int first, count;

  __device__ Steps(const Arguments& args, unsigned split) {
    const unsigned all = ceil_div(unsigned(args.k), Blocks * block_k);
    first = all * split / split_k;
    count = all * (split + 1) / split_k - first;
  }

  __device__ int first_k(int step, int block = 0) const { return ((first + step) * Blocks + block) * block_k; }
};
