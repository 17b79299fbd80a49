// In fp64. A block takes 64 x 64 elements of y, and each thread 4 x 4 of them, 16 apart.
#include "groups.cuh"

struct Sum {
  double value = 0, magnitude = 0;
};

__device__ double input(const Arguments& args, int row, int i) {
  const double scale = dtype == fp8 ? args.x_scale(scales == tensor ? 0 : row, block_scales ? i / 128 : 0) : 1;
  return float(args.x(row, i)) * scale;
}

__device__ double weight(const Arguments& args, int group, int row, int i) {
  const int scale_row = block_scales ? row / 128 : row_scales ? row : 0;
  const double scale = dtype == fp8 ? of_group(args.w_scale, group)(scale_row, block_scales ? i / 128 : 0) : 1;
  return float(w_layout == kn ? of_group(args.w, group)(i, row) : of_group(args.w, group)(row, i)) * scale;
}

__device__ void multiply(const Arguments& args, Group group, int top, int first_weight, Sum (&sums)[4][4]) {
  __shared__ double inputs[32][65], weights[32][65];
  for (int first = 0; first < args.k; first += 32) {
    for (int row = threadIdx.x / 32; row < 64; row += 8) {
      const int i = first + threadIdx.x % 32;
      inputs[i % 32][row] = i < args.k && top + row < group.end_row ? input(args, top + row, i) : 0;
      weights[i % 32][row] =
          i < args.k && first_weight + row < planes * args.n ? weight(args, group.index, first_weight + row, i) : 0;
    }
    __syncthreads();
    for (int i = 0; i < 32; ++i) {
#pragma unroll
      for (int e = 0; e < 16; ++e) {
        const double x = inputs[i][threadIdx.x / 16 + e / 4 * 16], w = weights[i][threadIdx.x % 16 + e % 4 * 16];
        sums[e / 4][e % 4].value += x * w;
        sums[e / 4][e % 4].magnitude += fabs(x) * fabs(w);
      }
    }
    __syncthreads();
  }
}

// Tensor cores cut each addend to the precision of the running sum: 14 bits in FP8, where that sum restarts every 128
// of K unless fast_accumulate is on, and 26 otherwise. The cuts mostly cancel (first term), unless the products share
// a sign (second term).
__device__ Expected linear(const Arguments& args, int group, int weight_row, Sum sum) {
  const double slack = dtype != fp8      ? 0x1p-16 * sum.magnitude + 0x1p-26 * args.k * fabs(sum.value)
                       : fast_accumulate ? 0x1p-10 * sum.magnitude + 0x1p-16 * max(args.k, 128ll) * fabs(sum.value)
                                         : 0x1p-11 * sum.magnitude + 0x1p-9 * fabs(sum.value);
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

__device__ void expect(const Arguments& args, int group, int row, int column, Sum first, Sum last) {
  Expected y = activated(linear(args, group, column, first), linear(args, group, (planes - 1) * args.n + column, last));
  if (residual) y = {y.value + float(args.residual(row, column)), y.slack + 0x1p-22 * fabs(y.value)};
  args.expected_y(row, column) = y;
}

extern "C" __global__ void __launch_bounds__(256) reference(const Arguments args) {
  const int left = blockIdx.x * 64;
  for (int index = blockIdx.z; index < group_count(args); index += gridDim.z) {
    const Group group = group_at(args, index);
    for (int top = group.first_row + blockIdx.y * 64; top < group.end_row; top += gridDim.y * 64) {
      Sum sums[planes][4][4];
#pragma unroll
      for (int plane = 0; plane < planes; ++plane) multiply(args, group, top, plane * args.n + left, sums[plane]);
#pragma unroll
      for (int e = 0; e < 16; ++e) {
        const int row = top + threadIdx.x / 16 + e / 4 * 16, column = left + threadIdx.x % 16 + e % 4 * 16;
        if (row < group.end_row && column < args.n) {
          expect(args, index, row, column, sums[0][e / 4][e % 4], sums[planes - 1][e / 4][e % 4]);
        }
      }
    }
  }
}
