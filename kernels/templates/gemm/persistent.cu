// GEMM for many tokens on Hopper, where the cost is the tensor cores' time.
//
// A block stays on its SM and takes tile after tile. One warpgroup feeds it, and two multiply:
//
//   load_operands   --- ring of stages --->  +-------------+    cooperative: each takes half of every tile's rows
//   post_orders     --- orders ----------->  | 2 consumers |    pingpong: they take tiles in turn, so that one stores
//   fetch_scales    --- block scales ----->  +-------------+              while the other multiplies
//
// A cluster is cluster_m x cluster_n tiles, each of split_k blocks. Blocks that need the same operand take turns to
// load it for all.
//
// The tensor cores take one operand in slabs of 64 rows, and the other in any multiple of 8. As a rule x has the slabs.
// Where w has them (`swapped`), each launch fits the tiles' height to M, so that few rows and few SMs are wasted.
#include "common/dependent_launch.cuh"
#include "persistent_consumer.cuh"

__device__ void load_operands(const Arguments& args, Shared& shared, Place place, Tile tile, bool exists) {
  const Steps<1> steps(args, place.split);
  const int bytes = sizeof(WeightTile) + input_tile_bytes(args, tile_height(args));
  const unsigned same_x = place.mask(place.down, cluster_n, cluster_m);
  const unsigned same_w = place.mask(place.across * cluster_m, cluster_m, 1);
  wait_for_previous_kernel();

  RingCursor at;
  for (unsigned number = 1; exists; exists = place.find(args, number++, tile)) {
#pragma unroll 1
    for (unsigned step = 0; step < steps.count; ++step, at.advance(stage_count(args))) {
      if (!elect_one()) continue;
      Stage& stage = shared.stage(args, at.stage);
      shared.pipeline.acquire(at, bytes);
      if (step % cluster_m == place.down) {
        load_weights<(cluster_m > 1)>(args, tile, steps.first_k(step), stage.w, shared.pipeline.filled(at), same_w);
      }
      if (step % cluster_n == place.across) {
        load_inputs<(cluster_n > 1)>(args, tile, steps.first_k(step), stage.x, shared.pipeline.filled(at), same_x);
      }
    }
    __syncwarp();
  }
  let_next_kernel_start();

  // The block must outlive its peers' last releases.
  if (kPeers == 1) return;
#pragma unroll 1
  for (int i = 0; i < stage_count(args); ++i, at.advance(stage_count(args))) shared.pipeline.wait_until_free(at);
}

// Ends with an order that does not exist for each consumer that takes orders by itself.
__device__ void post_orders(const Arguments& args, Shared& shared, Place place) {
  const int lane = threadIdx.x % 32;
  wait_for_previous_kernel();
  for (unsigned number = 0, ends = 0; ends <= pingpong; ++number) {
    Tile tile;
    const bool exists = place.find(args, number, tile);
    Order& order = shared.orders.blank(number);
    if (lane == 0) order.tile = tile, order.exists = exists;
    if (exists) {
#pragma unroll 4
      for (int i = lane; i < sizeof(order.weights) / sizeof(WeightTerms); i += 32) {
        order.weights[i] = weight_terms(args, tile.group, i / tile_n, tile.first_column + i % tile_n);
      }
#pragma unroll 4
      for (int i = lane; i < sizeof(order.input_scales) / sizeof(float); i += 32) {
        order.input_scales[i] = input_scale(args, tile.top + i);
      }
    }
    shared.orders.post(number);
    ends += !exists;
  }
}

__device__ void fetch_scales(const Arguments& args, Shared& shared, Place place) {
  const Steps<1> steps(args, place.split);
  BlockScales scales(shared.scales);
  wait_for_previous_kernel();
  Tile tile;
  for (unsigned number = 0; place.find(args, number, tile); ++number)
    scales.fetch(args, tile, steps.first, steps.count);
  wait_for_all_copies();
}

__device__ void init_barriers(const Arguments& args, Shared& shared, Place place) {
  shared.pipeline.init(stage_count(args), kTileWarps * kPeers);
  shared.orders.init(kTileWarps);
  if (block_scales) shared.scales.init(kTileWarps);
  shared.turns[0].init(4), shared.turns[1].init(4);
  if (split_k > 1) shared.ring_finished.init(kTileWarps);
  split_sum(args, shared, place).init();
  shared.exchange.init();
  Barrier::publish_init();
}

// A block fills its SM, and starts only when the last one there has ended, so the first weights are sent for at once.
__device__ bool start_first_tile(const Arguments& args, Place place, Tile& tile) {
  if (elect_one()) prefetch_tensor_map(args.w_map), prefetch_tensor_map(args.x_map);
  const bool exists = place.find(args, 0, tile);
  const Steps<1> steps(args, place.split);
  if (exists && elect_one()) {
#pragma unroll 1
    for (int step = place.down; step < min(args.prefetch_steps, steps.count); step += cluster_m) {
      prefetch_weights(args, tile, steps.first_k(step));
    }
  }
  return exists;
}

extern "C" __global__ void __launch_bounds__(384, 1) persistent(const __grid_constant__ Arguments args) {
  Shared& shared = dynamic_shared<Shared>();
  const Place place;
  const int warp = warp_index();

  Tile tile;
  const bool has_tile = warp == 8 && start_first_tile(args, place, tile);
  if (warp == 9 && elect_one()) init_barriers(args, shared, place);
  __syncwarp();
  if (cluster_blocks > 1) announce_to_cluster();
  __syncthreads();
  if (cluster_blocks > 1) join_cluster();

  if (warp >= 8) {
    shrink_registers<40>();
    if (warp == 8) load_operands(args, shared, place, tile, has_tile);
    if (warp == 9) post_orders(args, shared, place);
    if (warp == 10 && block_scales) fetch_scales(args, shared, place);
    if (warp == 11 && args.y_map_ok) prefetch_tensor_map(args.y_map);
    if (warp >= 10) shared.exchange.collect<false>(args);
  } else {
    grow_registers<232>();
    wait_for_previous_kernel();  // or its time would count against the barriers' deadline
    Consumer(args, shared, place).run();
    shared.exchange.collect<true>(args);
  }
}
