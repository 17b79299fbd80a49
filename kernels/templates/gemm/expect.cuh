// In fp64. A block takes 64 x 64 elements of y, and each thread 4 x 4 of them, 16 apart.
#include "expected.cuh"
#include "tolerance.cuh"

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

__device__ void expect(const Arguments& args, int group, int row, int column, Sum first, Sum last) {
  Expected y = activated(linear(args, group, column, first), linear(args, group, (planes - 1) * args.n + column, last));
  if (residual) y = {y.value + float(args.residual(row, column)), y.slack + 0x1p-22 * fabs(y.value)};
  set_expected(args, row, column, y);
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
