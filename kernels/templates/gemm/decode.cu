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
#include "decode_block.cuh"
#include "operands.cuh"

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
  if (elect_one()) {
#pragma unroll 1
    for (int step = 0; step < loaded; ++step) load_step(step, {step, 0});
#pragma unroll 1
    for (int step = loaded; step < prefetched; ++step) prefetch_step(step);
  }
  __syncwarp();
  if (split_k > 1) join_cluster();  // racecheck lets no warp join until all do
  if (!elect_one()) return;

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
  if (split_k > 1) join_cluster();
  wait_for_previous_kernel();
  BlockScales(shared.scales).fetch(args, work.tile, work.steps.first * stage_blocks, work.steps.count * stage_blocks);
  wait_for_all_copies();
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
  } else {
    produce(args, shared, work);
  }
}
