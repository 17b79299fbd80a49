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

template <Reading How>
class Schedule {
 public:
  // Each lane adds up a run of sequences.
  __device__ Schedule(const Arguments& args, int most_ranges) : args_(args), run_(ceil_div(unsigned(args.batch), 32)) {
    const int lane = threadIdx.x % 32;
    int64 own = 0;
#pragma unroll 4
    for (int i = 0; i < run_; ++i) own += width(tiles_of(lane * run_ + i));
    int64 end = own;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const int64 before = __shfl_up_sync(~0u, end, distance);
      if (lane >= distance) end += before;
    }
    run_first_ = end - own;
    total_ = __shfl_sync(~0u, end, 31);
    // A range has at least a tile for each warp.
    ranges_ = min(max(total_ >> __ffs(args.token_warps) - 1, 1ull), uint64(most_ranges));
  }

  // Ranges that are not needed start at the end of the line.
  __device__ int64 start_of(unsigned range) const { return total_ * min(range, ranges_) / ranges_; }
  __device__ int range_at(int64 position) const { return ((position + 1) * ranges_ - 1) / total_; }

  // The first sequence with tiles at or after the position. Past the last one comes a span with no tiles.
  __device__ Span from(int64 position) const {
    const int lane = __popc(__ballot_sync(~0u, run_first_ <= position)) - 1;
    return skip_to({lane * run_, tiles_of(lane * run_), __shfl_sync(~0u, run_first_, lane)}, position);
  }

  __device__ Span after(Span span) const { return skip_to(span, span.end()); }

 private:
  __device__ int tiles_of(int sequence) const {
    return sequence < int(args_.batch) ? ceil_div(unsigned(stored_length<How>(args_, sequence)), kTileTokens) : 0;
  }

  __device__ int width(int tiles) const { return tiles > 0 ? tiles + args_.token_warps : 0; }

  __device__ Span skip_to(Span span, int64 position) const {
#pragma unroll 1
    while (span.sequence < int(args_.batch) && (span.tiles == 0 || span.end() <= position)) {
      span = {span.sequence + 1, tiles_of(span.sequence + 1), span.first + width(span.tiles)};
    }
    return span;
  }

  const Arguments& args_;
  int run_;
  int64 run_first_;
  uint64 total_;
  unsigned ranges_;
};
