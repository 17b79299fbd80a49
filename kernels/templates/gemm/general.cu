// GEMM for any shape, alignment and layout, on the tensor cores of sm_80 and later.
//
// A block has split_k teams, which take the blocks of K in turn, each through its own ring. That gives an SM enough
// warps where there are few tiles, with no workspace and no cluster.
#include "common/dependent_launch.cuh"
#include "direct_store.cuh"
#include "general_load.cuh"
#include "general_multiply.cuh"

using Ring = Stage[stages];
static_assert(sizeof(Ring) == ring_bytes);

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
      add_scaled(sums[plane][i][j], part[plane][i][j],
                 outer_product({x_scale(i * 16), x_scale(i * 16 + 8)}, {w_scale(j * 8), w_scale(j * 8 + 1)}));
    } else {
      sums[plane][i][j] += part[plane][i][j];
    }
  }
}

__device__ void store(const Arguments& args, const Tile& tile, Corner lane, const Sums& sums) {
#pragma unroll
  for (int j = 0; j < kWarpN / 8; ++j) {
    const DirectStore<kWarpM / 8, 2> store(args, tile, lane.column + j * 8, [&](int i) { return lane.row + i * 8; });
    store.store([&](int i, int plane) -> Vector<float, 2> {
      const float4 fragment = sums[plane][i / 2][j];
      return {i % 2 ? fragment.z : fragment.x, i % 2 ? fragment.w : fragment.y};
    });
  }
}

// Leaves the totals with the first team, added in the teams' order.
__device__ void sum_over_teams(Sums& sums) {
  constexpr int kFragments = sizeof(Sums) / sizeof(float4);
  auto& own = reinterpret_cast<float4(&)[kFragments]>(sums);
  auto& parts = dynamic_shared<float4[split_k][kFragments][threads]>();  // of the teams after the first
  __syncthreads();
  if (threadIdx.y > 0) {
#pragma unroll
    for (int f = 0; f < kFragments; ++f) parts[threadIdx.y - 1][f][threadIdx.x] = own[f];
  }
  __syncthreads();
  if (threadIdx.y > 0) return;
#pragma unroll
  for (int i = 0; i < (split_k - 1) * kFragments; ++i)
    own[i % kFragments] += parts[i / kFragments][i % kFragments][threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(threads* split_k) general(const __grid_constant__ Arguments args) {
  const int team = split_k > 1 ? threadIdx.y : 0;
  Ring& ring = dynamic_shared<Ring[split_k]>()[team];
  Tile tile;
  if (!find_tile(args, blockIdx.x, 8, tile)) return;
  const Corner warp = {warp_index() % warps_m * kWarpM, warp_index() / warps_m * kWarpN};
  const Corner lane = {tile.first_row + warp.row + int(threadIdx.x % 32 / 4),
                       tile.first_column + warp.column + int(threadIdx.x % 4 * 2)};
  const int steps = ceil_div(int(args.k), split_k * block_k);
  const Loader loader{args, tile};
  Multiplier multiplier(warp);

  const auto first_k = [&](int step) { return (step * split_k + team) * block_k; };
  const auto start_step = [&](int step, Stage& stage) {
    if (step < steps) loader.start(stage, first_k(step));
    commit_copies();
  };
  const auto enter_step = [&](int step, Stage& stage) {
    if (step < steps) loader.finish(stage);
#if __CUDA_ARCH__ == 900
    if (uses_wgmma) publish_shared_writes();
#endif
    threads == 32 ? __syncwarp() : __syncthreads();
    multiplier.enter(stage);
  };

  wait_for_previous_kernel();
#pragma unroll 1
  for (int step = 0; step < stages; ++step) start_step(step, ring[step]);
  wait_for_copies<stages - 1>();
  enter_step(0, ring[0]);

  Sums sums = {};
#pragma unroll 1
  for (int step = 0, at = 0; step < steps; ++step) {
    Stage& stage = ring[at];
    at = at + 1 < stages ? at + 1 : 0;
    Sums part = {};
    multiplier.multiply_most(stage, promotes ? part : sums);
    wait_for_copies<stages - 2>();
    enter_step(step + 1, ring[at]);
    start_step(step + stages, stage);
    multiplier.multiply_rest(promotes ? part : sums);
#pragma unroll
    for (int plane = 0; plane < planes; ++plane)
      if (promotes && first_k(step) < args.k)
        add_part(args, tile.group, plane, step * split_k + team, lane, sums, part);
  }
  let_next_kernel_start();
  if (split_k > 1) sum_over_teams(sums);
  if (team == 0) store(args, tile, lane, sums);
}
