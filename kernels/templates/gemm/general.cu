// GEMM for any shape, alignment and layout, on the tensor cores of sm_80 and later.
#include "common/dependent_launch.cuh"
#include "common/mma.cuh"
#include "common/shifted_tile.cuh"
#include "direct_store.cuh"
#include "general_load.cuh"
#if __CUDA_ARCH__ == 900
#include "common/barrier.cuh"
#include "common/wgmma.cuh"
#endif

constexpr int kWarpM = tile_m / warps_m, kWarpN = tile_n / warps_n;
constexpr bool kTransposedW = w_layout == kn;

struct Stage {
  ShiftedTile<Element<dtype>, tile_m, 8> x;
  ShiftedTile<Element<dtype>, kTransposedW ? block_k : tile_n, kTransposedW ? tile_n / 8 : 8> w[planes];
};
using Shared = Stage[stages];
static_assert(sizeof(Shared) == ring_bytes);

using Sums = float4[kWarpM / 16][kWarpN / 8];

// Of a warp's part, within its tile.
struct Corner {
  int row, column;
};

__device__ void multiply(Stage& stage, int plane, Corner warp, Sums& sums) {
#if __CUDA_ARCH__ == 900
  if constexpr (uses_wgmma) {
    begin_multiplies();
    start_multiply<dtype>(sums[0], reinterpret_cast<SwizzledTile<tile_m>&>(stage.x).from(0),
                          reinterpret_cast<SwizzledTile<tile_n>&>(stage.w[plane]).from(warp.column), true);
    commit_multiplies();
    wait_for_multiplies();
    return finished(sums);
  }
#endif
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
          load_matrices<kTransposedW>(kTransposedW ? stage.w[plane].chunk(slice * 16 + lane % 16, column / 8)
                                                   : stage.w[plane].chunk(column + lane % 8, slice * 2 + lane / 8 % 2));
#pragma unroll
      for (int i = 0; i < kWarpM / 16; ++i) {
        multiply_add<dtype>(sums[i][j], x[i], {w.x, w.y});
        multiply_add<dtype>(sums[i][j + 1], x[i], {w.z, w.w});
      }
    }
  }
}

// `lane` is the place in y of this thread's first sum.
__device__ void add_part(const Arguments& args, int group, int plane, int step, Corner lane, Sums& sums,
                         const Sums& part) {
  const auto x_scale = [&](int row) { return args.x_scale(min(lane.row + row, int(args.m) - 1), step); };
  const auto w_scale = [&](int column) {
    // The first plane starts at a block's edge, so a warp's columns change block only every 128.
    if (plane == 0) column = column / 128 * 128;
    const int row = weight_row(args, plane, min(lane.column + column, int(args.n) - 1));
    return of_group(args.w_scale, group)(row / 128, step);
  };
#pragma unroll
  for (int f = 0; f < kWarpM / 16 * kWarpN / 8; ++f) {
    const int i = f / (kWarpN / 8), j = f % (kWarpN / 8);
    if constexpr (block_scales) {
      add_scaled(sums[i][j], part[i][j],
                 outer_product({x_scale(i * 16), x_scale(i * 16 + 8)}, {w_scale(j * 8), w_scale(j * 8 + 1)}));
    } else {
      sums[i][j] += part[i][j];
    }
  }
}

__device__ void store(const Arguments& args, const Tile& tile, Corner lane, const Sums (&sums)[planes]) {
#pragma unroll
  for (int j = 0; j < kWarpN / 8; ++j) {
    const DirectStore<kWarpM / 8, 2> store(args, tile, lane.column + j * 8, [&](int i) { return lane.row + i * 8; });
    store.store([&](int i, int plane) -> Vector<float, 2> {
      const float4 fragment = sums[plane][i / 2][j];
      return {i % 2 ? fragment.z : fragment.x, i % 2 ? fragment.w : fragment.y};
    });
  }
}

extern "C" __global__ void __launch_bounds__(threads) general(const __grid_constant__ Arguments args) {
  Shared& ring = dynamic_shared<Shared>();
  Tile tile;
  if (!find_tile(args, blockIdx.x, 8, tile)) return;
  const Corner warp = {warp_index() % warps_m * kWarpM, warp_index() / warps_m * kWarpN};
  const Corner lane = {tile.first_row + warp.row + int(threadIdx.x % 32 / 4),
                       tile.first_column + warp.column + int(threadIdx.x % 4 * 2)};
  const int steps = ceil_div(int(args.k), block_k);
  wait_for_previous_kernel();

  // Loads run stages - 1 steps ahead of the multiplies.
  Sums sums[planes] = {};
#pragma unroll 1
  for (int step = 1 - stages; step < steps; ++step) {
    const int ahead = step + stages - 1;
    wait_for_copies<stages - 2>();
    if (step >= 0) finish_load(args, ring[step % stages], tile, step * block_k);
#if __CUDA_ARCH__ == 900
    if (uses_wgmma) publish_shared_writes();
#endif
    __syncthreads();
    if (ahead < steps) load(args, ring[ahead % stages], tile, ahead * block_k);
    commit_copies();
    if (step < 0) continue;
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) {
      Sums part = {};
      multiply(ring[step % stages], plane, warp, promotes ? part : sums[plane]);
      if (promotes) add_part(args, tile.group, plane, step, lane, sums[plane], part);
    }
  }
  let_next_kernel_start();
  store(args, tile, lane, sums);
}
