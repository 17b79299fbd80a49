// Lays the tiles of all sequences on one line, and cuts it into ranges of equal work:
//
//   | sequence 0    |.| 1 |.| sequence 3                      |.|       sequence 2 is empty
//   |   range 0    |   range 1    |   range 2    |   range 3    |
//
// The gap after each sequence stands for the cost of starting on it. Every warp works the schedule out for itself.
#pragma once

#include "indexing.cuh"

// Where a sequence lies on the line.
struct Span {
  int sequence, tiles;
  int64 first;

  __device__ int64 end() const { return first + tiles; }

  __device__ Segment within(int64 from, int64 to) const {
    return {sequence, int(max(from - first, 0ll)), int(min(to - first, int64(tiles)))};
  }
};

class Schedule {
 public:
  // Each lane adds up a run of sequences.
  template <Reading How>
  __device__ static int64 run_width(const Arguments& args) {
    const int run = run_of(args), first = threadIdx.x % 32 * run;
    int64 sum = width(args, tiles_of<How>(args, first));
#pragma unroll 4
    for (int i = 1; i < run; ++i) sum += width(args, tiles_of<How>(args, first + i));
    return sum;
  }

  __device__ Schedule(const Arguments& args, int64 run_width, int most_ranges) : args_(&args) {
    const int lane = threadIdx.x % 32;
    int64 end = run_width;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const int64 before = __shfl_up_sync(~0u, end, distance);
      if (lane >= distance) end += before;
    }
    run_first_ = end - run_width;
    total_ = __shfl_sync(~0u, end, 31);
    // A range has at least a tile for each warp.
    ranges_ = min(max(total_ >> __ffs(args.token_warps) - 1, 1ull), uint64(most_ranges));
  }

  // Ranges that are not needed start at the end of the line.
  __device__ int64 start_of(unsigned range) const { return total_ * min(range, ranges_) / ranges_; }
  __device__ int range_at(int64 position) const { return ((position + 1) * ranges_ - 1) / total_; }

  // The first sequence with tiles at or after the position. Past the last one comes a span with no tiles.
  template <Reading How = Reading::kExact>
  __device__ Span from(int64 position) const {
    const int lane = __popc(__ballot_sync(~0u, run_first_ <= position)) - 1, sequence = lane * run_of(*args_);
    return skip_to<How>({sequence, tiles_of<How>(*args_, sequence), __shfl_sync(~0u, run_first_, lane)}, position);
  }

  __device__ Span after(Span span) const { return skip_to<Reading::kExact>(span, span.end()); }

 private:
  __device__ static int run_of(const Arguments& args) { return ceil_div(unsigned(args.batch), 32); }
  __device__ static int width(const Arguments& args, int tiles) { return tiles > 0 ? tiles + args.token_warps : 0; }

  template <Reading How>
  __device__ static int tiles_of(const Arguments& args, int sequence) {
    return sequence < int(args.batch) ? ceil_div(unsigned(stored_length<How>(args, sequence)), kTileTokens) : 0;
  }

  template <Reading How>
  __device__ Span skip_to(Span span, int64 position) const {
#pragma unroll 1
    while (span.sequence < int(args_->batch) && (span.tiles == 0 || span.end() <= position)) {
      span = {span.sequence + 1, tiles_of<How>(*args_, span.sequence + 1), span.first + width(*args_, span.tiles)};
    }
    return span;
  }

  const Arguments* args_;
  int64 run_first_;
  uint64 total_;
  unsigned ranges_;
};
