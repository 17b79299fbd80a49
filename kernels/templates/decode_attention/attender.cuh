// A block attends to one segment at a time. It has `head_warps` teams, one for each of some neighbouring columns, and
// the `token_warps` warps of a team take the segment's tiles in turns. `sharers` neighbouring teams have the same KV
// head, and read it from the same rings.
#pragma once

#include "common/early_start.cuh"
#include "paced_wait.cuh"
#include "side_writes.cuh"
#include "softmax.cuh"

// Of 256 threads.
constexpr int kResidentBlocks = 256 / registers;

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
  // Blocks after the first wave have no wait to fill, and the guess's loads would only hold them up.
  template <class Guess>
  __device__ void prefetch_and_wait(Guess guess_segment) const {
    if (blockIdx.y * gridDim.x + blockIdx.x >= unsigned(args_.early_blocks)) return wait_for_previous_kernel();
    const Segment guess = guess_segment();
    const PacedWait wait;
    if (!guess.is_empty() && team_ % sharers == 0) {
      const int kv_head = column_.kv_head<Reading::kHint>(args_, guess.sequence);
      RowCursor<Reading::kHint> rows(args_, guess, kv_head, turn_, args_.token_warps);
      const int rings = blockDim.x / 32 / sharers;
#pragma unroll 1
      for (int step = 0; step < args_.prefetch; ++step) {
        const Value* row = rows.next();
        if (!wait.lasts_until((step * rings + ring_index(turn_)) * args_.pace * (dim / 64))) break;
        if (row != nullptr) prefetch_packs<dim / 64>(row, 64, dim);
      }
    }
    wait.finish();
  }

  // The block has `tiles_after` still to come. Its side writes hide behind its first loads.
  __device__ void attend(Segment segment, int kv_head, bool is_first, int tiles_after) const {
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
  }

 private:
  __device__ int ring_index(int turn) const { return team_ / sharers * args_.token_warps + turn; }

  __device__ Tile* ring(int turn) const {
    const int bytes = max(args_.stages * tile_bytes, sharers * kMostQueries * partial_bytes);
    return reinterpret_cast<Tile*>(&dynamic_shared<char>() + ring_index(turn) * bytes);
  }

  const Arguments& args_;
  unsigned team_, turn_;
  Column column_;
};
