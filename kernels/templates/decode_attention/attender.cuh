// A block attends to one segment at a time. It has `head_warps` teams, one for each of some neighbouring columns, and
// the `token_warps` warps of a team take the segment's tiles in turns.
#pragma once

#include "common/dependent_launch.cuh"
#include "side_writes.cuh"
#include "softmax.cuh"

class Attender {
 public:
  __device__ Attender(const Arguments& args, unsigned column_block)
      : args_(args),
        team_(warp_index() >> __ffs(args.token_warps) - 1),
        turn_(warp_index() & args.token_warps - 1),
        column_(args, column_block * args.head_warps + team_) {}

  __device__ const Column& column() const { return column_; }
  __device__ unsigned team_thread() const { return turn_ * 32 + threadIdx.x % 32; }
  __device__ unsigned team_threads() const { return args_.token_warps * 32; }

  // What `attend` leaves of a warp of this team, in the place of that warp's ring.
  __device__ Partial* partials(int turn) const {
    return reinterpret_cast<Partial*>(ring(turn)) + team_ % sharers * kMostQueries;
  }

  // Keeps DRAM busy until the previous kernel ends. If that kernel changes an index, the wrong rows come to L2.
  __device__ void prefetch(Segment guess) const {
    if (args_.prefetch == 0 || team_ % sharers != 0 || guess.is_empty()) return;
    const int kv_head = column_.kv_head<Reading::kHint>(args_, guess.sequence);
    RowCursor<Reading::kHint> rows(args_, guess, kv_head, turn_, args_.token_warps);
#pragma unroll 1
    for (int step = 0; step < args_.prefetch; ++step) {
      if (const Value* row = rows.next()) prefetch_bulk_to_l2(row, dim * sizeof(Value));
    }
  }

  // Returns the team's KV head. The block has `tiles_after` still to come. Its side writes hide behind its first loads.
  __device__ int attend(Segment segment, bool is_first, int tiles_after) const {
    const int kv_head = segment.is_empty() ? kPadding : column_.kv_head(args_, segment.sequence);
    RowCursor<Reading::kExact> rows(args_, segment, kv_head, turn_, args_.token_warps);
    RunningSoftmax softmax(args_, segment.sequence, column_.first_head(kv_head),
                           kv_head == kPadding ? 0 : column_.queries);
    TileStream stream(ring(turn_), args_.stages, team_ % sharers);

    // The next kernel may start when a warp has `handover` tiles left.
    const int handover_left = args_.handover * args_.token_warps - tiles_after;
    int left = segment.end_tile - segment.first_tile;
    if (left <= handover_left) let_next_kernel_start();
#pragma unroll 1
    for (int stage = 0; stage < args_.stages; ++stage) stream.request(rows.next());
    if (is_first) make_side_writes(args_);

#pragma unroll 1
    for (; left > 0; left -= args_.token_warps) {
      if (const unsigned tokens = stream.wait()) softmax.add(stream.oldest(), tokens);
      // Neighbouring heads of a token share DRAM's pages, so the teams ask for them together.
      args_.head_warps > 1 ? __syncthreads() : __syncwarp();
      stream.request(rows.next());
      if (left - args_.token_warps <= handover_left) let_next_kernel_start();
    }
    softmax.store(partials(turn_));
    return kv_head;
  }

 private:
  __device__ Tile* ring(int turn) const {
    const int bytes = max(args_.stages * tile_bytes, sharers * kMostQueries * partial_bytes);
    return reinterpret_cast<Tile*>(&dynamic_shared<char>() + (team_ / sharers * args_.token_warps + turn) * bytes);
  }

  const Arguments& args_;
  unsigned team_, turn_;
  Column column_;
};
