// The reference runs once for each rank's inputs, and adds that rank's partial to what it expects.
#pragma once

#include "groups.cuh"

__device__ inline void set_expected(const Arguments& args, int row, int column, Expected partial) {
  // A partial crosses in the output's type.
  const double slack = partial.slack + 0x1p-22 * fabs(partial.value);
  const double low = float(Element<out>(partial.value - slack)), high = float(Element<out>(partial.value + slack));
  // Each addition rounds: in fp32, or with NCCL to the output's type.
  const double rounding = !fast_reduce || out == fp32 ? 0x1p-24 : out == fp16 ? 0x1p-11 : 0x1p-8;
  Expected& sum = args.expected_y(row - group_at(args, 0).first_row, column);
  sum = {sum.value + (low + high) / 2, sum.slack + (high - low) / 2 + (ranks - 1) * rounding * fmax(-low, high)};
}

extern "C" __global__ void expect_padding(const Arguments args) {
  const Group kept = group_at(args, 0);
  if (thread_index() >= args.n) return;
  for (int row = max(kept.end_row - kept.first_row, 0); row < ceil_div(args.m, ranks); ++row)
    args.expected_y(row, thread_index()) = 0;
}
