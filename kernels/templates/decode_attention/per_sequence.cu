// One launch, in which each sequence has blocks of its own. `split` of them share its tokens, as a cluster.
#include "attender.cuh"
#include "common/cluster_memory.cuh"

template <Reading How>
__device__ Segment own_segment(const Arguments& args, int sequence, unsigned rank) {
  const unsigned tiles = stored_tiles<How>(args, sequence), shift = __ffs(args.split) - 1;
  return {sequence, int(tiles * rank >> shift), int(tiles * (rank + 1) >> shift)};
}

extern "C" __global__ void __launch_bounds__(256, kResidentBlocks)
    per_sequence(const __grid_constant__ Arguments args) {
  const unsigned split = args.split, rank = blockIdx.x & split - 1, cluster = blockIdx.x >> __ffs(split) - 1;
  const unsigned column_blocks = (gridDim.x >> __ffs(split) - 1) / unsigned(args.batch);
  const int sequence = cluster / column_blocks;
  const Attender attender(args, cluster % column_blocks);
  attender.prefetch_and_wait([&] { return own_segment<Reading::kHint>(args, sequence, rank); });

  const int kv_head = attender.column().kv_head(args, sequence);
  attender.attend(own_segment<Reading::kExact>(args, sequence, rank), kv_head, true, 0);
  const Results results(args, sequence, attender.column().first_head(kv_head));
  split > 1 ? sync_cluster() : __syncthreads();

  merge_partials(
      {rank * attender.team_threads() + attender.team_thread(), split * attender.team_threads(), split},
      kv_head == kPadding ? 0 : attender.column().queries, split * args.token_warps,
      [&](unsigned part) -> const Partial* {
        const Partial* local = attender.partials(part >> __ffs(split) - 1);
        return split > 1 ? in_cluster_block(local, part & split - 1) : local;
      },
      [&](int query, int index, const Quad& quad) { results.store(query, index, quad); });
  if (split > 1) sync_cluster();
}
