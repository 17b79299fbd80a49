// GEMM for few tokens on Hopper, where the whole cost is reading the weights.
//
// Weight rows go on the tensor core's 64-row side and tokens on its narrow side. A cluster owns tile_n weight rows,
// and its blocks split K:
//
//             rank 0     rank 1     rank 2
//          +----------+----------+----------+
//   tile_n |          |    w     |          |   ->  summed across the cluster  ->  y[tile_m, tile_n]
//          +----------+----------+----------+
//   tile_m |          |    x     |          |
//          +----------+----------+----------+
//
// DRAM would idle from one kernel's last load until the next one's first. So a block lets the next kernel start as its
// own loads run out, and spends the wait for the previous kernel on fetching weights.
#include "block_scales.cuh"
#include "common/cluster_sum.cuh"
#include "common/dependent_launch.cuh"
#include "direct_store.cuh"
#include "operands.cuh"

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

__device__ void produce(const Arguments& args, Shared& shared, const Work& work) {
  const int steps = work.steps.count;
  const auto load_step = [&](int step, RingCursor at) {
    shared.pipeline.acquire(at, kStageWeightBytes + stage_blocks * input_tile_bytes(args));
#pragma unroll
    for (int block = 0; block < stage_blocks; ++block) {
      load_weights(args, work.tile, work.steps.first_k(step, block), shared.stage(at.stage).w[block],
                   shared.pipeline.filled(at));
    }
  };
  const auto prefetch_step = [&](int step) {
#pragma unroll
    for (int block = 0; block < stage_blocks; ++block)
      prefetch_weights(args, work.tile, work.steps.first_k(step, block));
  };

  // The next kernel may start when handover_kb of this block's weights are left to request.
  const int handover_steps = args.handover_kb * 1024 / kStageWeightBytes;
  if (handover_steps > steps) let_next_kernel_start();

  // Before the wait, constant weights may go to shared memory, and any weights to L2.
  const int loaded = constant_weights ? min(args.stages, steps) : 0;
  int prefetched = min(loaded + ceil_div(args.prefetch_kb * 1024, kStageWeightBytes), steps);
#pragma unroll 1
  for (int step = 0; step < loaded; ++step) load_step(step, {step, 0});
#pragma unroll 1
  for (int step = loaded; step < prefetched; ++step) prefetch_step(step);
  // While the ring refills from L2, further prefetches keep DRAM busy.
  const int prefetch_end = min(prefetched + ceil_div(args.follow_kb * 1024, kStageWeightBytes), steps);
  wait_for_previous_kernel();

  RingCursor at;
  for (int step = 0; step < steps; ++step, at.advance(args.stages)) {
    if (step >= loaded) load_step(step, at);
#pragma unroll
    for (int block = 0; block < stage_blocks; ++block) {
      load_inputs(args, work.tile, work.steps.first_k(step, block), shared.stage(at.stage).x[block],
                  shared.pipeline.filled(at));
    }
    if (prefetched < prefetch_end) prefetch_step(prefetched++);
    if (step == max(steps - 1 - handover_steps, 0)) let_next_kernel_start();
  }
}

__device__ void fetch_scales(const Arguments& args, Shared& shared, const Work& work) {
  wait_for_previous_kernel();
  BlockScales(shared.scales).fetch(args, work.tile, work.steps.first * stage_blocks, work.steps.count * stage_blocks);
  wait_for_all_copies();
}

__device__ void add_part(Sums& sums, const Sums& part, const TileScales* scales) {
  const int lane = threadIdx.x % 32, row = min(warp_index() * 16, tile_n - 8);
#pragma unroll
  for (int i = 0; i < planes * kFragments; ++i) {
    const int plane = i / kFragments, j = i % kFragments;
    if constexpr (block_scales) {
      const float* w = scales->w + plane * tile_n / scale_span;
      const float2 rows = {w[row / scale_span], w[(scale_span > 8 ? row : min(row + 8, tile_n - 8)) / scale_span]};
      add_scaled(sums[plane][j], part[plane][j],
                 outer_product(rows, reinterpret_cast<const float2*>(scales->x)[j * 4 + lane % 4]));
    } else {
      sums[plane][j] += part[plane][j];
    }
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
    begin_multiplies();
#pragma unroll
    for (int i = 0; i < stage_blocks * planes; ++i) {
      // Rows past tile_n or past the tokens multiply whatever lies there, and their sums are never used.
      const int block = i / planes, plane = i % planes;
      start_multiply<dtype>(promotes ? parts[block][plane] : sums[plane],
                            stage.w[block].from(plane * tile_n + first_row), stage.x[block].from(0), !promotes);
    }
    commit_multiplies();
    const TileScales* step_scales = block_scales ? &scales.take(step * stage_blocks) : nullptr;
    wait_for_multiplies();
    shared.pipeline.release(at);
    if constexpr (promotes) {
      finished(parts);
#pragma unroll
      for (int block = 0; block < stage_blocks; ++block) add_part(sums, parts[block], step_scales + block);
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

extern "C" __global__ void __launch_bounds__(threads) decode(const __grid_constant__ Arguments args) {
  Shared& shared = dynamic_shared<Shared>();
  const SplitSum cluster(shared.sums_arrived, reinterpret_cast<SplitSum::Inbox&>(shared.stage(args.stages)),
                         blockIdx.x);
  const int warp = warp_index();
  if (warp == consumer_warps && elect_one()) {
    prefetch_tensor_map(args.w_map);
    prefetch_tensor_map(args.x_map);
    cluster.init();
    shared.pipeline.init(args.stages, consumer_warps);
    if (block_scales) shared.scales.init(consumer_warps);
    Barrier::publish_init();
  }

  const auto [group, first_slot] = find_slots(args, blockIdx.y, tile_m);
  const Work work = {Tile(args, group, blockIdx.y - first_slot, blockIdx.z), {args, blockIdx.x}};
  if (grouped && work.tile.first_row >= work.tile.end_row) return;
  __syncthreads();
  if (split_k > 1) announce_to_cluster();

  if (warp < consumer_warps) {
    consume(args, shared, work, cluster);
  } else if (block_scales && warp > consumer_warps) {
    fetch_scales(args, shared, work);
  } else if (elect_one()) {
    produce(args, shared, work);
  }
}
