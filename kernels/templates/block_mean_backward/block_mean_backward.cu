// Each thread divides one pack of the gradient, and stores it to its share of the block's rows.
#include "common/divisor.cuh"
#include "common/early_start.cuh"
#include "common/pack.cuh"
#include "common/pooled_rows.cuh"

using T = Element<dtype>;
using Row = Pack<T>;

template <bool Whole>
__device__ void spread(const Arguments& args) {
  const PooledRows<Row::kCount, Whole> tile(args);
  const T* grad_y = &args.grad_y(tile.batch, tile.head, tile.block, tile.column);
  T* grad_x = &args.grad_x(tile.batch, tile.head, tile.block * args.block + tile.first_row, tile.column);
  const int64 step = tile.row_step * args.grad_x.stride[2];
  if (tile.first_row == 0) prefetch_packs<1>(grad_y, 0, tile.left);
  wait_and_hand_over(args.handover);

  const Row gradient = Row::load<Whole>(grad_y, tile.left, tile.lanes);
  const Divisor size(args.sizes(tile.block));
  const Row share = Row::of([&](int i) { return gradient[i] / size; });
#pragma unroll Whole ? 4 : 1
  for (int row = tile.first_row; row < int(args.block); row += tile.row_step, grad_x += step)
    share.store<Whole, write_once>(grad_x, tile.left, tile.lanes);
}

extern "C" __global__ void __launch_bounds__(512, 1) block_mean_backward(const Arguments args) {
  Row::tiles(args.grad_y, args.dim) && Row::tiles(args.grad_x, args.dim) ? spread<true>(args) : spread<false>(args);
}
