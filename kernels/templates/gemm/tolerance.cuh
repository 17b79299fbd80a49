// What a reference expects of a sum of products, in fp64.
#pragma once

#include "groups.cuh"

struct Sum {
  double value = 0, magnitude = 0;
};

// Tensor cores cut each addend to the precision of the running sum: 14 bits in FP8, where that sum restarts every 128
// of K unless fast_accumulate is on, and 26 otherwise. The cuts mostly cancel (first term), unless the products share
// a sign (second term).
__device__ Expected linear(const Arguments& args, int group, int weight_row, Sum sum) {
  const double size = fabs(sum.value), agreement = size > 0 ? size / sum.magnitude : 0;
  double slack = 0x1p-16 * sum.magnitude + 0x1p-26 * args.k * size;
  if (dtype == fp8) slack = 0x1p-11 * sum.magnitude + 0x1p-9 * size;
  if (dtype == fp8 && !promotes) slack += 0x1p-11 * sum.magnitude + 0x1p-15 * args.k * size * (0.25 + agreement);
  return {sum.value + (bias ? float(of_group(args.bias, group)(weight_row)) : 0), slack};
}

// No activation is steeper than 1.2, and fp32 evaluates each to within 2^-20 of its argument.
__device__ Expected activated(Expected of, Expected up) {
  const double x = of.value, slack = 1.2 * of.slack + 0x1p-20 * fabs(x);
  if (activation == relu) return {x < 0 ? 0 : x, of.slack + 0x1p-23 * fabs(x)};
  if (activation == gelu) return {x * normcdf(x), slack};
  if (activation == gelu_tanh) return {x / 2 * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))), slack};
  const double silu = x / (1 + exp(-x));
  if (activation == swiglu) return {silu * up.value, slack * fabs(up.value) + (fabs(silu) + slack) * up.slack};
  return of;
}
