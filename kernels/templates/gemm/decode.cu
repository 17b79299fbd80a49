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
#include "common/cluster_sum.cuh"
#include "common/dependent_launch.cuh"
#include "common/pipeline.cuh"
#include "common/tma.cuh"
#include "common/wgmma.cuh"
#include "epilogue.cuh"

constexpr int kFragments = tile_m / 8;
constexpr int kStageWeightBytes = stage_blocks * tile_n * 128;

struct Stage {
  SwizzledTile<tile_n> w[stage_blocks];
  SwizzledTile<tile_m> x[stage_blocks];
};

using SplitSum = ClusterSum<split_k, storing_warps * kFragments>;

// `stages` stages follow, then the inbox of the cluster's sum.
struct alignas(1024) Shared {
  Pipeline pipeline;
  Barrier sums_arrived;

  __device__ Stage& stage(int index) { return reinterpret_cast<Stage*>(this + 1)[index]; }
};
static_assert(sizeof(Stage) == stage_bytes && sizeof(Shared) == header_bytes);
static_assert(split_k == 1 || sizeof(SplitSum::Inbox) == inbox_bytes);

// This block's part of the problem. A step is one stage's worth of K.
//
// TMA is slow to fill rows past the end of x with zeros, so no tile reaches there: a lone tile has only m rows, and the
// last of several starts early. It then stores only from first_own_token on.
struct Work {
  int tokens, first_own_token, first_token, first_weight, first_step, steps;

  __device__ explicit Work(const Arguments& args)
      : tokens(min(int(args.m), tile_m)),
        first_own_token(blockIdx.y * tile_m),
        first_token(min(first_own_token, int(args.m) - tokens)),
        first_weight(blockIdx.z * tile_n) {
    const unsigned all_steps = ceil_div(unsigned(args.k), stage_blocks * block_k);
    first_step = all_steps * blockIdx.x / split_k;
    steps = all_steps * (blockIdx.x + 1) / split_k - first_step;
  }

  __device__ int column(int step, int block) const { return ((first_step + step) * stage_blocks + block) * block_k; }
};

__device__ void produce(const Arguments& args, Shared& shared, const Work& work) {
  const Eviction weight_eviction = args.evict_first ? Eviction::kFirst : Eviction::kNormal;
  const auto load_weights = [&](int step, RingCursor at) {
    shared.pipeline.acquire(at, kStageWeightBytes + stage_blocks * work.tokens * 128);
#pragma unroll
    for (int block = 0; block < stage_blocks; ++block) {
      load_tile(&shared.stage(at.stage).w[block], args.w_map, work.first_weight, work.column(step, block),
                shared.pipeline.filled(at), weight_eviction);
    }
  };
  const auto prefetch_weights = [&](int step) {
#pragma unroll
    for (int block = 0; block < stage_blocks; ++block) {
      prefetch_tile_to_l2(args.w_map, work.first_weight, work.column(step, block), weight_eviction);
    }
  };

  // The next kernel may start when handover_kb of this block's weights are left to request.
  const int handover_steps = args.handover_kb * 1024 / kStageWeightBytes;
  if (handover_steps > work.steps) let_next_kernel_start();

  // Before the wait, constant weights may go to shared memory, and any weights to L2.
  const int loaded = constant_weights ? min(args.stages, work.steps) : 0;
  int prefetched = min(loaded + ceil_div(args.prefetch_kb * 1024, kStageWeightBytes), work.steps);
#pragma unroll 1
  for (int step = 0; step < loaded; ++step) load_weights(step, {step, 0});
#pragma unroll 1
  for (int step = loaded; step < prefetched; ++step) prefetch_weights(step);
  // While the ring refills from L2, further prefetches keep DRAM busy.
  const int prefetch_end = min(prefetched + ceil_div(args.follow_kb * 1024, kStageWeightBytes), work.steps);
  wait_for_previous_kernel();

  RingCursor at;
  for (int step = 0; step < work.steps; ++step, at.advance(args.stages)) {
    if (step >= loaded) load_weights(step, at);
#pragma unroll
    for (int block = 0; block < stage_blocks; ++block) {
      load_tile(&shared.stage(at.stage).x[block], args.x_map, work.first_token, work.column(step, block),
                shared.pipeline.filled(at), Eviction::kNormal);
    }
    if (prefetched < prefetch_end) prefetch_weights(prefetched++);
    if (step == max(work.steps - 1 - handover_steps, 0)) let_next_kernel_start();
  }
}

__device__ void multiply(const Arguments& args, Shared& shared, const Work& work, float4 (&sums)[kFragments]) {
  // FP8 tensor cores keep fewer bits than fp32 in a running sum, so each 128 of K gets a sum of its own.
  constexpr int kParts = dtype == fp8 ? stage_blocks : 1;
  float4 parts[kParts][kFragments] = {};
  const int first_row = consumer_warps > 4 ? warp_index() / 4 * 64 : 0;

  RingCursor at;
  for (int step = 0; step < work.steps; ++step, at.advance(args.stages)) {
    const Stage& stage = shared.stage(at.stage);
    shared.pipeline.wait(at);
    begin_multiplies();
#pragma unroll
    for (int block = 0; block < stage_blocks; ++block) {
      // Rows past tile_n or past the tokens multiply whatever lies there, and their sums are never used.
      start_multiply<dtype>(parts[block % kParts], stage.w[block].descriptor(first_row), stage.x[block].descriptor(),
                            block >= kParts);
    }
    finish_multiplies();
    shared.pipeline.release(at);
#pragma unroll
    for (int i = 0; i < kParts * kFragments; ++i)
      sums[i % kFragments] += finished(parts[i / kFragments][i % kFragments]);
  }
}

__device__ void consume(const Arguments& args, Shared& shared, const Work& work, const SplitSum& cluster) {
  const int warp = warp_index();
  const TransposedLane lane(threadIdx.x % 32);
  cluster.join();
  wait_for_previous_kernel();
  const Epilogue<4> epilogue(args, work.first_weight + warp * 16 + lane.first_row,
                             min(work.first_weight + tile_n, int(args.n)));

  float4 sums[kFragments] = {};
  multiply(args, shared, work, sums);
  if (warp >= storing_warps) return;

  const auto share = cluster.sum(warp * kFragments, sums);
  epilogue.store<share.kMost>([&](int i) -> Epilogue<4>::Row {
    const float4 total = transposed(share.sums[i]);
    const int token = work.first_token + share.part(i) * 8 + lane.column;
    return {share.has(i) && token >= work.first_own_token ? token : epilogue.kNoRow,
            {total.x, total.y, total.z, total.w}};
  });
}

extern "C" __global__ void __launch_bounds__(threads) decode(const __grid_constant__ Arguments args) {
  Shared& shared = dynamic_shared<Shared>();
  const Work work(args);
  const SplitSum cluster(shared.sums_arrived, reinterpret_cast<SplitSum::Inbox&>(shared.stage(args.stages)),
                         blockIdx.x);
  const bool in_producer_warp = warp_index() == consumer_warps;

  if (in_producer_warp && elect_one()) {
    prefetch_tensor_map(args.w_map);
    prefetch_tensor_map(args.x_map);
    cluster.init();
    shared.pipeline.init(args.stages, consumer_warps);
    Barrier::publish_init();
  }
  __syncthreads();
  cluster.announce();

  if (!in_producer_warp) {
    consume(args, shared, work, cluster);
  } else if (elect_one()) {
    produce(args, shared, work);
  }
}
