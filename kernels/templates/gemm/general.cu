// GEMM for any shape, alignment and layout, on the tensor cores of sm_80 and later.
#include "common/async_tile.cuh"
#include "common/dependent_launch.cuh"
#include "common/mma.cuh"
#include "epilogue.cuh"

constexpr int kWarpM = tile_m / warps_m, kWarpN = tile_n / warps_n;
constexpr bool kTransposedW = w_layout == kn;

struct Stage {
  AsyncTile<Element<dtype>, tile_m, 8> x;
  AsyncTile<Element<dtype>, kTransposedW ? block_k : tile_n, kTransposedW ? tile_n / 8 : 8> w;
};
using Shared = Stage[stages];
static_assert(sizeof(Shared) == ring_bytes);

using Sums = float4[kWarpM / 16][kWarpN / 8];

struct Corner {
  int row, column;
};

// Blocks walk down bands of eight row tiles, so that those which run together share their inputs in L2.
__device__ Corner tile_corner(const Arguments& args) {
  const unsigned row_tiles = ceil_div(unsigned(args.m), tile_m), column_tiles = ceil_div(unsigned(args.n), tile_n);
  const unsigned band = blockIdx.x / (8 * column_tiles), in_band = blockIdx.x % (8 * column_tiles);
  const unsigned band_height = min(8u, row_tiles - band * 8);
  return {int(band * 8 + in_band % band_height) * tile_m, int(in_band / band_height) * tile_n};
}

__device__ void load(const Arguments& args, Stage& stage, Corner tile, int first_k) {
  stage.x.fill<threads>(args.x, args.m, args.k, tile.row, first_k);
  if constexpr (kTransposedW) {
    stage.w.fill<threads>(args.w, args.k, args.n, first_k, tile.column);
  } else {
    stage.w.fill<threads>(args.w, args.n, args.k, tile.column, first_k);
  }
}

__device__ void multiply(Stage& stage, Corner warp, Sums& sums) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int slice = 0; slice < 4; ++slice) {
    uint4 x[kWarpM / 16];
#pragma unroll
    for (int i = 0; i < kWarpM / 16; ++i) {
      x[i] = load_matrices<false>(stage.x.chunk(warp.row + i * 16 + lane % 16, slice * 2 + lane / 16));
    }
#pragma unroll
    for (int j = 0; j < kWarpN / 8; j += 2) {
      const int column = warp.column + j * 8 + lane / 16 * 8;
      const uint4 w =
          load_matrices<kTransposedW>(kTransposedW ? stage.w.chunk(slice * 16 + lane % 16, column / 8)
                                                   : stage.w.chunk(column + lane % 8, slice * 2 + lane / 8 % 2));
#pragma unroll
      for (int i = 0; i < kWarpM / 16; ++i) {
        multiply_add<dtype>(sums[i][j], x[i], {w.x, w.y});
        multiply_add<dtype>(sums[i][j + 1], x[i], {w.z, w.w});
      }
    }
  }
}

__device__ void store(const Arguments& args, Corner corner, const Sums& sums) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int j = 0; j < kWarpN / 8; ++j) {
    const Epilogue<2> epilogue(args, corner.column + j * 8 + lane % 4 * 2, args.n);
    epilogue.store<kWarpM / 8>([&](int i) -> Epilogue<2>::Row {
      const float4 fragment = sums[i / 2][j];
      return {corner.row + i * 8 + lane / 4, {i % 2 ? fragment.z : fragment.x, i % 2 ? fragment.w : fragment.y}};
    });
  }
}

extern "C" __global__ void __launch_bounds__(threads) general(const __grid_constant__ Arguments args) {
  Shared& ring = dynamic_shared<Shared>();
  const Corner tile = tile_corner(args);
  const Corner warp = {int(threadIdx.x / 32 / warps_n * kWarpM), int(threadIdx.x / 32 % warps_n * kWarpN)};
  const int steps = ceil_div(int(args.k), block_k);
  wait_for_previous_kernel();

  // Loads run stages - 1 steps ahead of the multiplies.
  Sums sums = {};
#pragma unroll 1
  for (int step = 1 - stages; step < steps; ++step) {
    const int ahead = step + stages - 1;
    wait_for_copies<stages - 2>();
    __syncthreads();
    if (ahead < steps) load(args, ring[ahead % stages], tile, ahead * block_k);
    commit_copies();
    if (step >= 0) multiply(ring[step % stages], warp, sums);
  }
  let_next_kernel_start();
  store(args, {tile.row + warp.row, tile.column + warp.column}, sums);
}
