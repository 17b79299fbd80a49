// gemm's decode template, with warps that gather the weights in place of its TMA producer:
//
//   a warp that looks up K  --- places --->  loader_warps  --- ring of stages --->  gemm's consumers
//
// Weights are called into L2 while the previous kernel runs, though that may be writing the list. A wrong guess costs
// only time, since nothing that was read before the wait is used after it.
#include "common/early_start.cuh"
#include "common/tma.cuh"
#include "loader.cuh"

struct GatherShared : Shared {
  KPlaces::Box places;
};
static_assert(sizeof(GatherShared) <= header_bytes);

// `Threads` threads call kilobytes `first_kb` to `end_kb` of the block's weights into L2, a line each at a time.
template <int Threads>
__device__ void prefetch(const Arguments& args, const Selection& selection, const Work& work, int first_kb,
                         int end_kb) {
  constexpr int kStepLines = stage_blocks * tile_n, kRowLines = w_layout == kn ? tile_n / 64 : stage_blocks;
  constexpr int kBatch = 4;
  const unsigned end = min(end_kb * 8, min(work.steps.count, 1024) * kStepLines);
#pragma unroll 1
  for (unsigned first = first_kb * 8 + threadIdx.x; first < end; first += kBatch * Threads) {
    int rows[kBatch], columns[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const unsigned line = first + i * Threads;
      const int outer = line % kStepLines / kRowLines, inner = line % kRowLines * 64;
      const int k = selection.weight_k(work.steps.first_k(line / kStepLines) + (w_layout == kn ? outer : inner));
      const int row = work.tile.weight_row(selection, w_layout == kn ? inner : outer);
      rows[i] = w_layout == kn ? k : row, columns[i] = w_layout == kn ? row : k;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * Threads < end && (rows[i] | columns[i]) >= 0) prefetch_to_l2(&args.w(rows[i], columns[i]));
    }
  }
}

__device__ void produce(const Arguments& args, GatherShared& shared, const Work& work, int handover_steps) {
  const int steps = work.steps.count;
  Loader loader(args, work.tile);
  KPlaces places(shared.places);
  RingCursor at;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, at.advance(args.stages)) {
    const int* step_places = gathers_k ? places.take(step) : nullptr;
    shared.pipeline.wait_until_free(at);
    loader.load(shared.stage(at.stage), work.steps.first_k(step), step_places);
    shared.pipeline.filled(at).arrive_after_copies();
    if (gathers_k) places.release(step);
    if (step == steps - 1 - handover_steps) let_next_kernel_start();
  }
  wait_for_all_copies();
}

extern "C" __global__ void __launch_bounds__(threads, tile_m <= 64 ? 2 : 1)
    decode(const __grid_constant__ Arguments args) {
  GatherShared& shared = dynamic_shared<GatherShared>();
  const SplitSum cluster(shared.sums_arrived, reinterpret_cast<SplitSum::Inbox&>(shared.stage(args.stages)),
                         blockIdx.x);
  const auto find_work = [&](const Selection& selection) -> Work {
    return {Tile(args, selection, blockIdx.y, blockIdx.z), {args, blockIdx.x}};
  };
  const int warp = warp_index();
  // The next kernel may start when handover_kb of this block's weights are left to request.
  const int handover_steps = args.handover_kb * 1024 / kStageWeightBytes;
  const int steps = Steps<stage_blocks>(args, blockIdx.x).count;
  if (handover_steps > steps) let_next_kernel_start();

  if (warp < consumer_warps + loader_warps) {
    const Selection guess(args, true);
    prefetch<threads - 32>(args, guess, find_work(guess), 0, args.prefetch_kb);
  } else if (elect_one()) {
    cluster.init();
    shared.pipeline.init(args.stages, consumer_warps, kLoaders);
    if (gathers_k) shared.places.init(loader_warps);
    Barrier::publish_init();
  }
  __syncthreads();
  if (split_k > 1) announce_to_cluster();
  if (split_k > 1 && warp >= consumer_warps) join_cluster();  // racecheck lets no warp join until all do

  wait_for_previous_kernel();
  if (handover_steps == steps) let_next_kernel_start();
  const Selection selection(args);
  Work work = find_work(selection);
  if (warp < consumer_warps) {
    // While the ring fills from L2, further prefetches keep DRAM busy.
    prefetch<consumer_warps * 32>(args, selection, work, args.prefetch_kb, args.prefetch_kb + args.follow_kb);
    work.tile.select_rows(args);
    consume(args, shared, work, cluster);
  } else if (warp < consumer_warps + loader_warps) {
    produce(args, shared, work, handover_steps);
  } else {
    if (gathers_k) KPlaces(shared.places).look_up(args, work.steps);
    selection.clear_unlisted((uint64(blockIdx.z) * gridDim.y + blockIdx.y) * split_k + blockIdx.x,
                             uint64(gridDim.z) * gridDim.y * split_k);
  }
}
