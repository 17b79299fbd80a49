// Turns the fp32 sums of one multiplication into the 16-bit operand of the next, without losing precision (sm_80).
#pragma once

#include "common/types.cuh"

// A fragment's 16 x 8 values as multiply_add's `b`, with the 16 rows as the axis that is summed over. Each value is
// high + low to within 2^-16 of itself in bf16, and 2^-22 in fp16.
template <int Dtype>
struct SplitOperand {
  uint2 high, low;

  SplitOperand() = default;
  __device__ explicit SplitOperand(float4 values) {
    split(values.x, values.y, high.x, low.x);
    split(values.z, values.w, high.y, low.y);
  }

 private:
  __device__ static void split(float first, float second, unsigned& high, unsigned& low) {
    const unsigned rounded = pack(first, second);
    high = transpose(rounded);
    low = transpose(pack(first - unpack(rounded), second - unpack(rounded >> 16)));
  }

  __device__ static unsigned pack(float first, float second) {
    unsigned pair;
    if constexpr (Dtype == bf16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    if constexpr (Dtype == fp16) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
  }

  __device__ static float unpack(unsigned short bits) {
    Element<Dtype> element;
    element.bits = bits;
    return element;
  }

  // Of the 8 x 8 matrix in which each lane holds a pair.
  __device__ static unsigned transpose(unsigned pair) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    return pair;
  }
};
