// Which rows of x meet which weights. Here they all meet the same; grouped_gemm replaces this file.
#pragma once

#include "group.cuh"

__device__ inline int group_count(const Arguments&) { return 1; }

__device__ inline Group group_at(const Arguments& args, int) { return {0, 0, int(args.m)}; }

// The whole warp calls this.
__device__ inline Slots find_slots(const Arguments& args, unsigned, unsigned) { return {group_at(args, 0), 0}; }

template <class T, int Rank>
__device__ Tensor<T, Rank> of_group(Tensor<T, Rank> tensor, int) {
  return tensor;
}
