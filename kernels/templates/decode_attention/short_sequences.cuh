// The sequences of at most `whole_tiles`, which have blocks of their own, and the order in which those start.
#pragma once

#include "schedule.cuh"

// How many of the warp's lanes come before this one, by falling value and then by lane. No value is over `Most`.
template <int Most>
__device__ int rank_among_lanes(int value) {
  static_assert((Most & Most - 1) == 0);
  unsigned greater = 0, equal = ~0u;
#pragma unroll
  for (int bit = Most; bit > 0; bit /= 2) {
    const unsigned set = __ballot_sync(~0u, value & bit);
    if ((value & bit) == 0) greater |= equal & set;
    equal &= value & bit ? set : ~set;
  }
  return __popc(greater | equal & (1u << threadIdx.x % 32) - 1);
}

// Each sequence has one of the first `batch` turns. One that is not short comes with no tiles.
//
// A long sequence that starts last would end alone. So the batch is dealt into hands of at most 32, which a warp can
// sort, and the hands take turns to play their longest.
template <Reading How>
__device__ Span short_sequence(const Arguments& args, unsigned turn) {
  const unsigned hands = ceil_div(unsigned(args.batch), 32);
  const int sequence = turn % hands + threadIdx.x % 32 * hands;
  const int stored = stored_tiles<How>(args, sequence), tiles = stored <= whole_tiles ? stored : 0;
  const int lane = __ffs(__ballot_sync(~0u, rank_among_lanes<whole_tiles>(tiles) == turn / hands)) - 1;
  return {__shfl_sync(~0u, sequence, lane), __shfl_sync(~0u, tiles, lane), 0};
}
