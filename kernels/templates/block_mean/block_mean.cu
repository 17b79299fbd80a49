// Each thread sums its share of a block's rows, with `loads` of them in flight. Then lanes and warps add up, in a fixed
// order.
#include "common/divisor.cuh"
#include "common/early_start.cuh"
#include "common/pack.cuh"
#include "common/pooled_rows.cuh"

using T = Element<dtype>;
using Row = Pack<T>;

// Leaves the totals in the threads of the first row.
__device__ void sum_over_threads(float (&sums)[Row::kCount], int lanes) {
  for (int distance = 16; distance >= lanes; distance /= 2) {
#pragma unroll
    for (float& sum : sums) sum += __shfl_xor_sync(~0u, sum, distance);
  }
  if (blockDim.x == 32) return;
  auto& partial = dynamic_shared<float[16][Row::kCount][32]>();  // as many of the warps as there are
#pragma unroll
  for (int i = 0; i < Row::kCount; ++i) partial[threadIdx.x / 32][i][threadIdx.x % 32] = sums[i];
  __syncthreads();
  if (threadIdx.x >= lanes) return;
#pragma unroll 2
  for (int warp = 1; warp < blockDim.x / 32; ++warp) {
#pragma unroll
    for (int i = 0; i < Row::kCount; ++i) sums[i] += partial[warp][i][threadIdx.x];
  }
}

template <bool Whole>
__device__ void pool(const Arguments& args) {
  constexpr int kLoads = Whole ? loads : loads / 2;  // loose elements take a register each
  const PooledRows<Row::kCount, Whole> tile(args);
  const T* x = &args.x(tile.batch, tile.head, tile.block * args.block + tile.first_row, tile.column);
  const int64 step = tile.row_step * args.x.stride[2];
  const int rows = tile.left > 0 ? int(args.block) - tile.first_row : 0;

  if (is_in_first(args.prefetch_mb, blockDim.y * args.block * tile.lanes * sizeof(Row))) {
#pragma unroll 1
    for (int i = 0; i * tile.row_step < rows; ++i) prefetch_packs<1>(x + i * step, 0, tile.left);
  }
  wait_and_hand_over(args.handover);

  const int size = args.sizes(tile.block);
  float sums[Row::kCount] = {};
#pragma unroll 1
  for (int row = 0; row < rows; row += kLoads * tile.row_step, x += kLoads * step) {
    Row packs[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i)
      packs[i] = Row::load<Whole, read_once>(x + i * step, row + i * tile.row_step < rows ? tile.left : 0, tile.lanes);
#pragma unroll
    for (int i = 0; i < kLoads * Row::kCount; ++i) sums[i % Row::kCount] += packs[i / Row::kCount][i % Row::kCount];
  }
  sum_over_threads(sums, tile.lanes);
  if (tile.first_row != 0) return;
  const Divisor divisor(size);
  const Row means = Row::of([&](int i) { return sums[i] / divisor; });
  means.store<Whole>(&args.y(tile.batch, tile.head, tile.block, tile.column), tile.left, tile.lanes);
}

extern "C" __global__ void __launch_bounds__(512, 1) block_mean(const Arguments args) {
  Row::tiles(args.x, args.dim) && Row::tiles(args.y, args.dim) ? pool<true>(args) : pool<false>(args);
}
