// A team holds a row in registers, as bit planes, and finds its k-th key from the top bit down.
//
// The row is cut into runs of 16 scores, whose part of the mask is one aligned store, so the first run may begin before
// the row does. Run r belongs to thread r % team size, and two of a thread's runs make one word of each plane.
#include "common/early_start.cuh"
#include "search.cuh"

using RowTeam = Team<kAnyCluster>;
using Flags = Pack<unsigned char, 16>;

class Row {
 public:
  // Teams past the last row have no scores, but still take part.
  __device__ explicit Row(const Arguments& args) {
    const int64 row = min(int64(RowTeam::index()), args.rows - 1);
    const int lead = uint64(&args.mask(row, 0)) % 16;
    const int start = RowTeam::rank() * 16 - lead;
    scores_ = &args.scores(row, start);
    mask_ = &args.mask(row, start);
    first_ = -start;
    end_ = RowTeam::index() < args.rows ? int(args.n) - start : first_;
    is_aligned_ = uint64(scores_) % 16 == 0;
    has_neighbours_ = row > 0 && row + 1 < args.rows && args.scores.stride[0] >= 16;
  }

  __device__ void prefetch(int run) const {
    if (members(run) != 0) prefetch_to_l2(scores_ + max(start_of(run), first_));
  }

  // Which of a run's 16 places lie in the row.
  __device__ unsigned members(int run) const {
    return low_bits(min(max(end_ - start_of(run), 0), 16)) & ~low_bits(run == 0 ? max(first_, 0) : 0);
  }

  // Whether every run can be read whole. Those at the row's ends then reach into its neighbours.
  __device__ bool has_wide_runs() const { return is_aligned_ && (has_neighbours_ || (first_ | end_) % 16 == 0); }

  template <bool Wide>
  __device__ Octet load(int run, int half) const {
    const int at = start_of(run) + half * 8;
    return Wide ? Octet::load<true>(scores_ + at, end_ > first_ ? end_ - at : 0)
                : Octet::load_part(scores_ + at, first_ - at, end_ - at);
  }

  __device__ void store(int run, unsigned chosen) const {
    Flags flags;
#pragma unroll
    for (int i = 0; i < 4; ++i) flags.word[i] = (chosen >> 4 * i & 15) * 0x00204081 & 0x01010101;
    if (members(run) == 0xffff) {
      flags.store<true>(mask_ + start_of(run));
    } else if (members(run) != 0) {
      flags.store_part(mask_ + start_of(run), first_ - start_of(run), end_ - start_of(run));
    }
  }

 private:
  __device__ static int start_of(int run) { return run * RowTeam::size() * 16; }

  const T* scores_;  // of this thread's first run; `first_` and `end_` count from there
  unsigned char* mask_;
  int first_, end_;
  bool is_aligned_, has_neighbours_;
};

template <bool Wide>
__device__ void load(const Row& row, Octet (&scores)[words][4]) {
#pragma unroll
  for (int i = 0; i < 4 * words; ++i) scores[i / 4][i % 4] = row.load<Wide>(i / 2, i % 2);
}

extern "C" __global__ void __launch_bounds__(most_threads) sliced(const Arguments args) {
  RowTeam team;
  const Row row(args);
  if (is_in_first(args.prefetch_mb, blockDim.x * blockDim.y * words * 32 * sizeof(T))) {
#pragma unroll
    for (int run = 0; run < 2 * words; ++run) row.prefetch(run);
  }
  wait_and_hand_over(args.handover);

  Octet scores[words][4];
  row.has_wide_runs() ? load<true>(row, scores) : load<false>(row, scores);
  Search search;
  search.k = min(args.k, args.n);
#pragma unroll
  for (int w = 0; w < words; ++w) {
    search.keys[w] = BitPlanes(scores[w]);
    search.possible[w] = row.members(2 * w) | row.members(2 * w + 1) << 16;
  }
  team.as_launched([&](auto& launched) { search.run(launched); });
#pragma unroll
  for (int run = 0; run < 2 * words; ++run) row.store(run, search.chosen[run / 2] >> run % 2 * 16);
}
