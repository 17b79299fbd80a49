// Lays the sequences' tiles end to end, and cuts the line into equal ranges:
//
//   | sequence 0 .. | sequence 1 ............................ .. | sequence 3 |    sequence 2 is empty
//   |   range 0        |   range 1        |   range 2        |   range 3      |
//
// The gap between sequences stands for the cost of starting on one. A sequence of at most `whole_tiles` is left out,
// since it has blocks of its own. Every warp works the schedule out for itself.
#pragma once

#include "indexing.cuh"

// Where a sequence lies on the line.
struct Span {
  int sequence, tiles;
  int64 first;

  __device__ int64 end() const { return first + tiles; }

  __device__ Segment within(int64 from, int64 to) const {
    return {sequence, int(min(max(from - first, 0ll), int64(tiles))), int(min(to - first, int64(tiles)))};
  }
};

class Schedule {
 public:
  // Each lane adds up a run of sequences.
  template <Reading How>
  __device__ static int64 run_width(const Arguments& args) {
    const int run = run_of(args), first = lane() * run;
    int64 sum = width(args, tiles_of<How>(args, first));
#pragma unroll 1
    for (int done = 1; done < run; done += 8) {
#pragma unroll
      for (int i = done; i < done + 8; ++i) sum += width(args, tiles_of<How>(args, i < run ? first + i : args.batch));
    }
    return sum;
  }

  __device__ Schedule(const Arguments& args, int64 run_width, int most_ranges) : args_(&args) {
    const int64 end = running_sum(run_width);
    run_first_ = end - run_width;
    total_ = max(__shfl_sync(~0u, end, 31) - gap(args), 0ll);
    // A range has at least a tile for each warp.
    ranges_ = min(max(total_ >> __ffs(args.token_warps) - 1, 1ull), uint64(most_ranges));
  }

  // Ranges that are not needed start at the end of the line.
  __device__ int64 start_of(unsigned range) const { return total_ * min(range, ranges_) / ranges_; }
  __device__ int range_at(int64 position) const { return ((position + 1) * ranges_ - 1) / total_; }

  // The first sequence with tiles at or after the position. Past the last one comes a span with no tiles.
  template <Reading How = Reading::kExact>
  __device__ Span from(int64 position) const {
    const int run = __popc(__ballot_sync(~0u, run_first_ <= position)) - 1;
    return search<How>(*args_, run * run_of(*args_), __shfl_sync(~0u, run_first_, run), position);
  }

  __device__ static Span after(const Arguments& args, Span span) {
    return search<Reading::kExact>(args, span.sequence + 1, span.end() + gap(args), span.end());
  }

 private:
  __device__ static int lane() { return threadIdx.x % 32; }
  __device__ static int run_of(const Arguments& args) { return ceil_div(unsigned(args.batch), 32); }
  __device__ static int gap(const Arguments& args) { return even_lengths ? 0 : 2 * args.token_warps; }
  __device__ static unsigned width(const Arguments& args, int tiles) { return tiles > 0 ? tiles + gap(args) : 0; }

  template <Reading How>
  __device__ static int tiles_of(const Arguments& args, int sequence) {
    const int tiles = stored_tiles<How>(args, sequence);
    return tiles > whole_tiles ? tiles : 0;
  }

  // Of this lane's value and those before it.
  template <class T>
  __device__ static T running_sum(T sum) {
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const T before = __shfl_up_sync(~0u, sum, distance);
      if (lane() >= distance) sum += before;
    }
    return sum;
  }

  // Looks at 32 sequences at a time, from one that starts at `first`.
  template <Reading How>
  __device__ static Span search(const Arguments& args, int sequence, int64 first, int64 position) {
#pragma unroll 1
    for (; sequence < int(args.batch); sequence += 32) {
      const int tiles = tiles_of<How>(args, sequence + lane());
      const unsigned end = running_sum(width(args, tiles)), start = end - width(args, tiles);
      if (const unsigned found = __ballot_sync(~0u, tiles > 0 && first + start + tiles > position)) {
        const int at = __ffs(found) - 1;
        return {sequence + at, __shfl_sync(~0u, tiles, at), first + __shfl_sync(~0u, start, at)};
      }
      first += __shfl_sync(~0u, end, 31);
    }
    return {int(args.batch), 0, first};
  }

  const Arguments* args_;
  int64 run_first_;
  uint64 total_;
  unsigned ranges_;
};
