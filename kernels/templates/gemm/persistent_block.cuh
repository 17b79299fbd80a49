// What the warps of a persistent block share.
#pragma once

#include "block_scales.cuh"
#include "common/cluster_sum.cuh"
#include "operands.cuh"
#include "staged_store.cuh"

constexpr int kFragments = wide_rows / 8;
constexpr int kTileWarps = pingpong ? 4 : 8;
constexpr int kPeers = cluster_m * cluster_n;
constexpr bool kHasColumnTerms = row_scales || bias;

// Lower tiles cut their stages short, which leaves room for more.
struct Stage {
  WeightTile w;
  InputTile x;
};

__device__ int tile_height(const Arguments& args) { return swapped ? args.fitted_rows : tile_m; }
__device__ int stage_pitch(const Arguments& args) { return swapped ? args.fitted_stage_bytes : stage_bytes; }
__device__ int stage_count(const Arguments& args) { return args.fitted_stages; }

// All that the consumers know of a tile.
struct Order {
  Tile tile;
  bool exists;
  WeightTerms weights[kHasColumnTerms ? planes * tile_n : 1];
  float input_scales[row_scales ? tile_m : 1];
};

using SplitSum = ClusterSum<split_k, kTileWarps * slabs, kFragments>;
using Sums = float4[slabs][kFragments];  // a slab is 64 rows of a warpgroup, 16 of each warp

// Where in its operand a consumer warp's slab starts, and its own rows of that slab. Slabs of w come one to a plane.
constexpr bool kSlabIsPlane = swapped && planes > 1;
__device__ int slab_top(unsigned warp, int slab) {
  return (pingpong ? 0 : warp / 4 * (kSlabIsPlane ? 1 : slabs) * 64) + slab * (kSlabIsPlane ? tile_n : 64);
}
__device__ int warp_top(unsigned warp, int slab) { return slab_top(warp, slab) + warp % 4 * 16; }

// Keeps a value that all lanes share in a register. ptxas would work it out again at each step, while the tensor cores
// wait.
__device__ unsigned pinned(unsigned value) { return __shfl_sync(~0u, value, 0); }

// From header_bytes on come the warps' outboxes, the stages, and the inbox of the cluster's sum. A block that
// splits K has only one tile, so its outboxes lie in its stages.
struct Shared {
  Ring<16> pipeline;
  Barrier sums_arrived, ring_finished;
  Barrier turns[2];
  Mailbox<Order, 2> orders;
  BlockScales::Box scales;
  Exchange exchange;

  __device__ char* end() { return reinterpret_cast<char*>(this) + header_bytes; }
  __device__ StagedStore& outbox(int warp) { return reinterpret_cast<StagedStore*>(end())[warp]; }
  __device__ Stage& stage(const Arguments& args, int index) {
    return *reinterpret_cast<Stage*>(end() + (split_k == 1) * outbox_bytes + index * stage_pitch(args));
  }
};
static_assert(sizeof(Shared) <= header_bytes && 8 * sizeof(StagedStore) == outbox_bytes &&
              sizeof(Stage) == stage_bytes);
static_assert(split_k == 1 || sizeof(SplitSum::Inbox) == inbox_bytes);

// This block's place in its cluster.
struct Place {
  unsigned split = blockIdx.x % split_k, peer = blockIdx.x / split_k % kPeers;
  unsigned down = peer % cluster_m, across = peer / cluster_m;

  __device__ unsigned rank_of(unsigned other_peer) const { return other_peer * split_k + split; }

  __device__ unsigned mask(unsigned first_peer, unsigned count, unsigned stride) const {
    unsigned blocks = 0;
    for (unsigned i = 0; i < count; ++i) blocks |= 1 << rank_of(first_peer + i * stride);
    return blocks;
  }

  // This block's number-th tile, or false past its last. The whole warp calls.
  __device__ bool find(const Arguments& args, unsigned number, Tile& tile) const {
    if (split_k > 1 && number > 0) return false;  // offsets that do not rise can make more tiles than the grid has
    const unsigned index = blockIdx.x / cluster_blocks + number * (gridDim.x / cluster_blocks);
    return find_tile<cluster_m, cluster_n>(args, index, args.band, tile, down, across, tile_height(args));
  }
};

__device__ SplitSum split_sum(const Arguments& args, Shared& shared, Place place) {
  return {shared.sums_arrived, reinterpret_cast<SplitSum::Inbox&>(shared.stage(args, stage_count(args))), place.split,
          place.peer * split_k};
}
