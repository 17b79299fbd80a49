// From packs of x to their scale, and from both to e4m3.
#pragma once

#include "common/divisor.cuh"
#include "common/pack.cuh"

using T = Element<dtype>;
using Input = Pack<T>;
using Output = Pack<Fp8, Input::kCount>;

constexpr float kLeastScale = 0x1p-126f;  // its reciprocal is finite too

// Magnitudes order as their bits do, with NaN on top, so integers keep what fmaxf would drop.
class LargestMagnitude {
 public:
  __device__ void include(const Input& pack) {
#pragma unroll
    for (const unsigned word : pack.word)
      bits_ = sizeof(T) == 4 ? max(bits_, word & 0x7fffffff) : __vmaxu2(bits_, word & 0x7fff7fff);
  }

  __device__ float scale_over(auto& team) const {
    Input largest = {sizeof(T) == 4 ? bits_ : max(bits_ >> 16, bits_ & 0xffff)};
    team.as_launched([&](auto& launched) { largest.word[0] = launched.maximum(largest.word[0]); });
    const float scale = largest[0] / 448;
    return scale < kLeastScale ? kLeastScale : scale;
  }

 private:
  unsigned bits_ = 0;
};

__device__ inline Output quantized(const Input& pack, const Divisor& scale) {
  return Output::of([&](int i) { return pack[i] / scale; });
}
