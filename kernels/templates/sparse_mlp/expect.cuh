// What the sparse operations' references share.
#pragma once

#include "common/random.cuh"
#include "tolerance.cuh"

// A warp takes one element of y. Neighbouring warps share their weights.
struct Place {
  int64 row, column;

  __device__ explicit Place(const Arguments& args)
      : row(thread_index() / 32 % args.m), column(thread_index() / 32 / args.m) {}
};

struct Factors {
  float x = 0, w = 0;
};

// Expects the sum of the products of factors(i) for each i in K, with the bias of `weight_row`, and activated.
template <class FactorsAt>
__device__ void expect_product(const Arguments& args, Place place, int weight_row, FactorsAt factors) {
  Sum sum;
  for (int i = threadIdx.x % 32; i < args.k; i += 32) {
    const Factors pair = factors(i);
    const double product = double(pair.x) * pair.w;
    sum.value += product, sum.magnitude += fabs(product);
  }
  for (int distance = 1; distance < 32; distance *= 2) {
    sum.value += __shfl_xor_sync(~0u, sum.value, distance);
    sum.magnitude += __shfl_xor_sync(~0u, sum.magnitude, distance);
  }
  if (threadIdx.x % 32 == 0) args.expected_y(place.row, place.column) = activated(linear(args, 0, weight_row, sum), 0);
}

// An unsorted list, which repeats itself only if it is longer than `count`.
__device__ inline void make_indices(const Inputs& args, int64 count) {
  const int64 slot = thread_index();
  if (slot < args.selected) args.indices(slot) = random_permutation(1, slot % max(count, 1ll), count);
}
