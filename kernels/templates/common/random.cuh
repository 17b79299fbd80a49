// Random numbers with no state: `seed` names a stream, and `index` one of its elements.
#pragma once

#include "common/types.cuh"

// SplitMix64's output for one counter.
__device__ inline uint64 mix_bits(uint64 counter) {
  uint64 z = (counter + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

__device__ inline uint64 random_bits(uint64 seed, uint64 index) { return mix_bits(mix_bits(seed) + index); }

// From 0 up to, but not including, 1.
__device__ inline float random_uniform(uint64 seed, uint64 index) {
  return (random_bits(seed, index) >> 40) * 0x1p-24f;
}

__device__ inline int64 random_below(uint64 seed, uint64 index, int64 bound) {
  return __umul64hi(random_bits(seed, index), bound);
}

// Box and Muller's transform.
__device__ inline float random_normal(uint64 seed, uint64 index) {
  const uint64 bits = random_bits(seed, index);
  const float radius = sqrtf(fmaxf(-2 * __logf(((bits >> 40) + 1) * 0x1p-24f), 0));
  return radius * __cosf((bits & 0xffffff) * 0x1.921fb6p-22f);
}

// Element `index` of a shuffle of 0..count-1. A Feistel network permutes the numbers below a power of 4, and is applied
// again until its result is in range.
__device__ inline int64 random_permutation(uint64 seed, int64 index, int64 count) {
  if (count <= 1 || index < 0 || index >= count) return index;
  const int half = (65 - __clzll(count - 1)) / 2;
  const uint64 mask = (1ull << half) - 1;
  uint64 value = index;
  do {
    for (int round = 0; round < 6; ++round) {
      const uint64 low = value & mask;
      value = low << half | ((value >> half ^ random_bits(seed, low * 8 + round)) & mask);
    }
  } while (value >= count);
  return value;
}
