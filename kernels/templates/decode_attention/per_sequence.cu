// One launch, in which each sequence has blocks of its own. `split` of them share its tokens, as a cluster.
#include "attender.cuh"
#include "common/cluster_memory.cuh"

template <Reading How>
__device__ Segment own_segment(const Arguments& args, int sequence, unsigned rank) {
  const unsigned tiles = ceil_div(stored_length<How>(args, sequence), kTileTokens), shift = __ffs(args.split) - 1;
  return {sequence, int(tiles * rank >> shift), int(tiles * (rank + 1) >> shift)};
}

extern "C" __global__ void __launch_bounds__(most_threads, 1)
    per_sequence(const __grid_constant__ Arguments args) {
  const unsigned split = args.split, rank = blockIdx.x & split - 1, cluster = blockIdx.x >> __ffs(split) - 1;
  const unsigned column_blocks = (gridDim.x >> __ffs(split) - 1) / unsigned(args.batch);
  const int sequence = cluster / column_blocks;
  const Attender attender(args, cluster % column_blocks);
  attender.prefetch(own_segment<Reading::kHint>(args, sequence, rank));
  wait_for_previous_kernel();

  // Read apart from `attend`, which gives no head to a block whose share is empty.
  const int kv_head = attender.column().kv_head(args, sequence);
  attender.attend(own_segment<Reading::kExact>(args, sequence, rank), true, 0);
  split > 1 ? sync_cluster() : __syncthreads();

  const int first_head = attender.column().first_head(kv_head);
  merge_partials(
      {rank * attender.team_threads() + attender.team_thread(), split * attender.team_threads(), split},
      kv_head == kPadding ? 0 : attender.column().queries, split * args.token_warps,
      [&](unsigned part) -> const Partial* {
        const Partial* local = attender.partials(part >> __ffs(split) - 1);
        return split > 1 ? in_cluster_block(local, part & split - 1) : local;
      },
      [&](int query, int index, const Quad& quad) {
        quad.store_result(args.out(sequence, first_head + query, 0), index);
      });
  if (split > 1) sync_cluster();
}
