// The arithmetic between an element's sums and its output. Each rounding is explicit, so that all templates give the
// same bits.
#pragma once

#include "tiles.cuh"

constexpr bool kScalesSums = dtype == fp8 && !block_scales;

// What one row of w brings.
struct alignas(8) WeightTerms {
  float scale = 1, offset = 0;
};

// These read device memory, so they must follow wait_for_previous_kernel. Past the edges they repeat the last.
__device__ inline WeightTerms weight_terms(const Arguments& args, int group, int plane, int column) {
  const int row = weight_row(args, plane, min(column, int(args.n) - 1));
  WeightTerms terms;
  if (gathers && row < 0) return terms;
  if constexpr (kScalesSums) terms.scale = of_group(args.w_scale, group)(row_scales ? row : 0, 0);
  if constexpr (bias) terms.offset = of_group(args.bias, group)(row);
  return terms;
}

__device__ inline float input_scale(const Arguments& args, int row) {
  return kScalesSums ? args.x_scale(row_scales ? min(row, int(args.m) - 1) : 0, 0) : 1;
}

__device__ inline float linear(float sum, float input_scale, WeightTerms weight) {
  if (!kScalesSums) return bias ? __fadd_rn(sum, weight.offset) : sum;
  const float scale = __fmul_rn(input_scale, weight.scale);
  return bias ? fmaf(sum, scale, weight.offset) : __fmul_rn(sum, scale);
}

__device__ inline float times_sigmoid(float value, float of) { return __fdividef(value, __fadd_rn(1, __expf(-of))); }

// Only SwiGLU reads `up`.
__device__ inline float activate(float value, float up) {
  if (activation == relu) return value < 0 ? 0 : value;
  if (activation == gelu) return __fmul_rn(value, fmaf(erff(__fmul_rn(value, 0.70710678f)), 0.5f, 0.5f));
  if (activation == gelu_tanh) {
    return times_sigmoid(value, __fmul_rn(value, fmaf(__fmul_rn(value, value), 0.071354816f, 1.5957691f)));
  }
  if (activation == swiglu) return __fmul_rn(times_sigmoid(value, value), up);
  return value;
}

__device__ inline Element<out> output(float value, Element<out> old) {
  return residual ? __fadd_rn(value, old) : value;
}
