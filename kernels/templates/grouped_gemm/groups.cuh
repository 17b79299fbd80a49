// Which rows of x meet which weights: rows offsets[g] to offsets[g + 1] meet w[g].
#pragma once

#include "common/dependent_launch.cuh"
#include "group.cuh"

__device__ inline int group_count(const Arguments& args) { return args.groups; }

__device__ inline Group group_at(const Arguments& args, int index) {
  const int first = min(max(args.offsets(index), 0), int(args.m));
  return {index, first, min(max(args.offsets(index + 1), first), int(args.m))};
}

// The whole warp calls this, and looks at 32 groups at a time. Past the last slot, the group is empty.
__device__ inline Slots find_slots(const Arguments& args, unsigned slot, unsigned slot_rows) {
  const int lane = threadIdx.x % 32;
  wait_for_previous_kernel();

  unsigned earlier = 0;
#pragma unroll 1
  for (int first = 0; first < args.groups; first += 32) {
    const Group group = first + lane < args.groups ? group_at(args, first + lane) : Group{};
    const unsigned own = ceil_div(group.end_row - group.first_row, slot_rows);
    unsigned end = own;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const unsigned before = __shfl_up_sync(~0u, end, distance);
      if (lane >= distance) end += before;
    }
    end += earlier;
    if (const unsigned past = __ballot_sync(~0u, end > slot)) {
      const int owner = __ffs(past) - 1;
      return {{first + owner, __shfl_sync(~0u, group.first_row, owner), __shfl_sync(~0u, group.end_row, owner)},
              __shfl_sync(~0u, end - own, owner)};
    }
    earlier = __shfl_sync(~0u, end, 31);
  }
  return {{}, slot};
}

template <class T, int Rank>
__device__ Tensor<T, Rank - 1> of_group(Tensor<T, Rank> tensor, int group) {
  Tensor<T, Rank - 1> part{tensor.data + group * tensor.stride[0]};
  if constexpr (Rank > 2) part.stride[0] = tensor.stride[1];
  return part;
}
