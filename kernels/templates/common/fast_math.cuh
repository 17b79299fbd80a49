// Single instructions, for where CUDA's functions spend more on subnormal results than on the rest.
#pragma once

// 2^x to within 2^-22 of itself. Results below 2^-126 are zero.
__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
