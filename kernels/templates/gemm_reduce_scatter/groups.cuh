// The kernels multiply all rows, and the reference only those that this rank keeps.
#pragma once

#include "group.cuh"

__device__ inline int group_count(const Arguments&) { return 1; }

__device__ inline Group group_at(const Arguments& args, int) {
  const int64 rows = ceil_div(args.m, ranks);
  return {0, int(args.peers.rank * rows), int(min((args.peers.rank + 1) * rows, args.m))};
}

__device__ inline Slots find_slots(const Arguments& args, unsigned, unsigned) { return {{0, 0, int(args.m)}, 0}; }

template <class T, int Rank>
__device__ Tensor<T, Rank> of_group(Tensor<T, Rank> tensor, int) {
  return tensor;
}
