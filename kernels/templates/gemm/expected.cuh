// Where the reference puts an element of the product. gemm_reduce_scatter replaces this file.
#pragma once

__device__ inline void set_expected(const Arguments& args, int row, int column, Expected y) {
  args.expected_y(row, column) = y;
}
