// A decode block's shared memory, and the warps that multiply and store. They do not care who fills the stages.
#pragma once

#include "block_scales.cuh"
#include "common/cluster_sum.cuh"
#include "common/dependent_launch.cuh"
#include "direct_store.cuh"
#include "steps.cuh"

constexpr int kFragments = tile_m / 8;
constexpr int kStageWeightBytes = stage_blocks * sizeof(WeightTile);

struct Stage {
  WeightTile w[stage_blocks];
  InputTile x[stage_blocks];
};

using SplitSum = ClusterSum<split_k, storing_warps * kFragments, planes>;
using Sums = float4[planes][kFragments];

// `stages` stages follow from header_bytes on, then the inbox of the cluster's sum.
struct Shared {
  Pipeline pipeline;
  Barrier sums_arrived;
  BlockScales::Box scales;

  __device__ Stage& stage(int index) {
    return reinterpret_cast<Stage*>(reinterpret_cast<char*>(this) + header_bytes)[index];
  }
};
static_assert(sizeof(Stage) == stage_bytes && sizeof(Shared) <= header_bytes);
static_assert(split_k == 1 || sizeof(SplitSum::Inbox) == inbox_bytes);

// This block's part of the problem. A step is one stage's worth of K.
struct Work {
  Tile tile;
  Steps<stage_blocks> steps;
};

// What block scales make of each of a lane's sums.
__device__ void find_factors(Sums& factors, const TileScales& scales) {
  const int lane = threadIdx.x % 32, row = min(warp_index() * 16, tile_n - 8);
#pragma unroll
  for (int i = 0; i < planes * kFragments; ++i) {
    const float* w = scales.w + i / kFragments * tile_n / scale_span;
    const float2 rows = {w[row / scale_span], w[(scale_span > 8 ? row : min(row + 8, tile_n - 8)) / scale_span]};
    factors[i / kFragments][i % kFragments] =
        outer_product(rows, reinterpret_cast<const float2*>(scales.x)[i % kFragments * 4 + lane % 4]);
  }
}

__device__ void multiply(const Arguments& args, Shared& shared, const Work& work, Sums& sums) {
  const int first_row = consumer_warps > 4 ? warp_index() / 4 * 64 : 0;
  BlockScales scales(shared.scales);
  RingCursor at;
  for (int step = 0; step < work.steps.count; ++step, at.advance(args.stages)) {
    const Stage& stage = shared.stage(at.stage);
    Sums parts[stage_blocks];
    shared.pipeline.wait(at);
    if (gathers) publish_shared_writes();  // only TMA's writes reach the tensor cores by themselves
    begin_multiplies();
#pragma unroll
    for (int i = 0; i < stage_blocks * planes; ++i) {
      // Rows past tile_n or past the tokens multiply whatever lies there, and their sums are never used.
      const int block = i / planes, plane = i % planes;
      start_multiply<dtype>(promotes ? parts[block][plane] : sums[plane],
                            stage.w[block].from(plane * tile_n + first_row), stage.x[block].from(0), !promotes);
    }
    commit_multiplies();
    Sums factors[stage_blocks];
    if constexpr (block_scales) {
      const TileScales* first = &scales.take(step * stage_blocks);
#pragma unroll
      for (int block = 0; block < stage_blocks; ++block) find_factors(factors[block], first[block]);
    }
    wait_for_multiplies();
    shared.pipeline.release(at);
    if constexpr (promotes) {
      finished(parts);
#pragma unroll
      for (int i = 0; i < stage_blocks * planes * kFragments; ++i) {
        const int block = i / (planes * kFragments), plane = i / kFragments % planes, j = i % kFragments;
        if (block_scales) add_scaled(sums[plane][j], parts[block][plane][j], factors[block][plane][j]);
        if (!block_scales) sums[plane][j] += parts[block][plane][j];
      }
    }
    if (block_scales) scales.release((step + 1) * stage_blocks - 1, work.steps.count * stage_blocks);
  }
  finished(sums);
}

__device__ void consume(const Arguments& args, Shared& shared, const Work& work, const SplitSum& cluster) {
  const int warp = warp_index();
  const TransposedLane lane(threadIdx.x % 32);
  const auto share = cluster.share<kFragments>(warp * kFragments);
  if (split_k > 1) join_cluster();
  wait_for_previous_kernel();
  using Store = DirectStore<share.kMost, 4>;
  const Store store(args, work.tile, work.tile.first_column + warp * 16 + lane.first_row, [&](int i) {
    return share.has(i) ? work.tile.top + int(share.unit(i)) * 8 + lane.column : Store::kNoRow;
  });

  Sums sums = {};
  multiply(args, shared, work, sums);
  if (warp >= storing_warps) return;

  float4 units[kFragments][planes];
#pragma unroll
  for (int i = 0; i < planes * kFragments; ++i) units[i / planes][i % planes] = sums[i % planes][i / planes];
  cluster.sum(share, units);
  store.store([&](int i, int plane) -> Vector<float, 4> {
    const float4 total = transposed(units[i][plane]);
    return {total.x, total.y, total.z, total.w};
  });
}
