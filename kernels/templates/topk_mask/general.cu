// One block for each row, of any length. It finds the k-th key a byte at a time, from a histogram of each pass.
#include "common/early_start.cuh"
#include "common/team.cuh"

using T = Element<dtype>;
using RowTeam = Team<threads>;

constexpr int kKeyBits = dtype == bf16 ? 16 : dtype == fp16 ? 24 : 32;  // those of a float that can differ

// Orders as scores rank: -0 joins +0, and NaN is highest.
__device__ unsigned key_of(float score) {
  const unsigned bits = __float_as_uint(score + 0.f);
  return (isnan(score) ? ~0u : score < 0 ? ~bits : bits | 0x80000000) >> (32 - kKeyBits);
}

// Calls `action(index of the first, keys)` in every thread, for the same number of rounds.
__device__ void for_each_round(const T* scores, int64 n, auto action) {
  for (int64 first = threadIdx.x; first - threadIdx.x < n; first += 4 * threads) {
    unsigned keys[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) keys[i] = key_of(scores[min(first + i * threads, n - 1)]);
    action(first, keys);
  }
}

extern "C" __global__ void __launch_bounds__(threads) general(const Arguments args) {
  __shared__ unsigned histogram[256], found_digit, found_wanted;
  RowTeam team;
  const T* scores = &args.scores(blockIdx.x, 0);
  wait_and_hand_over(args.handover);

  unsigned kth = 0, wanted = min(args.k, args.n);  // `wanted` counts the keys that begin as `kth` does
  for (int shift = kKeyBits - 8; shift >= 0; shift -= 8) {
    if (threadIdx.x < 256) histogram[threadIdx.x] = 0;
    __syncthreads();
    for_each_round(scores, args.n, [&](int64 first, const unsigned(&keys)[4]) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (first + i * threads < args.n && keys[i] >> shift >> 8 == kth)
          atomicAdd(&histogram[keys[i] >> shift & 255], 1);
      }
    });
    __syncthreads();
    const unsigned digit = 255 - threadIdx.x, count = threadIdx.x < 256 ? histogram[digit] : 0;
    unsigned above[] = {count}, total[1];
    team.scan(above, total);
    if (wanted == 0 ? threadIdx.x == 0 : above[0] < wanted && wanted <= above[0] + count) {
      found_digit = digit;
      found_wanted = wanted - above[0];
    }
    __syncthreads();
    kth = kth << 8 | found_digit;
    wanted = found_wanted;
  }

  unsigned tied_so_far = 0;
  for_each_round(scores, args.n, [&](int64 first, const unsigned(&keys)[4]) {
    unsigned before[4], tied[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) before[i] = keys[i] == kth;
    team.scan(before, tied);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (first + i * threads < args.n)
        args.mask(blockIdx.x, first + i * threads) =
            keys[i] > kth || (keys[i] == kth && tied_so_far + before[i] < wanted);
      tied_so_far += tied[i];
    }
  });
}
