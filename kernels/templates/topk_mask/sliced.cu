// A team holds a row in registers, as bit planes, and finds its k-th key from the top bit down.
//
// The row is cut into runs of 16 scores, whose part of the mask is one aligned store, so the first run may begin before
// the row does. Run r belongs to thread r % team size, and two of a thread's runs make one word of each plane.
#include "bit_planes.cuh"
#include "common/early_start.cuh"
#include "common/team.cuh"

using RowTeam = Team<threads, cluster_blocks>;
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
    if (members(run) != 0) prefetch_to_l2(scores_ + max(run * kStep, first_));
  }

  // Which of a run's 16 places lie in the row.
  __device__ unsigned members(int run) const {
    return low_bits(min(max(end_ - run * kStep, 0), 16)) & ~low_bits(run == 0 ? max(first_, 0) : 0);
  }

  // Whether every run can be read whole. Those at the row's ends then reach into its neighbours.
  __device__ bool has_wide_runs() const { return is_aligned_ && (has_neighbours_ || (first_ | end_) % 16 == 0); }

  template <bool Wide>
  __device__ Octet load(int run, int half) const {
    const int at = run * kStep + half * 8;
    return Wide ? Octet::load<true>(scores_ + at, end_ > first_ ? end_ - at : 0)
                : Octet::load_part(scores_ + at, first_ - at, end_ - at);
  }

  __device__ void store(int run, unsigned chosen) const {
    Flags flags;
#pragma unroll
    for (int i = 0; i < 4; ++i) flags.word[i] = (chosen >> 4 * i & 15) * 0x00204081 & 0x01010101;
    if (members(run) == 0xffff) {
      flags.store<true>(mask_ + run * kStep);
    } else if (members(run) != 0) {
      flags.store_part(mask_ + run * kStep, first_ - run * kStep, end_ - run * kStep);
    }
  }

 private:
  static constexpr int kStep = RowTeam::kSize * 16;

  const T* scores_;  // of this thread's first run; `first_` and `end_` count from there
  unsigned char* mask_;
  int first_, end_;
  bool is_aligned_, has_neighbours_;
};

struct Search {
  BitPlanes keys[words];
  unsigned tied[words];  // the scores whose keys equal the k-th one's so far
  unsigned chosen[words] = {};
  unsigned wanted;  // of the tied ones

  // Given how many tied scores have this bit, says whether the k-th has it.
  __device__ bool decide(int bit, unsigned having) {
    const bool has_it = having >= wanted;
    const unsigned lacks = has_it ? 0 : ~0u;
#pragma unroll
    for (int w = 0; w < words; ++w) {
      chosen[w] |= tied[w] & keys[w][bit] & lacks;
      tied[w] &= keys[w][bit] ^ lacks;
    }
    wanted -= having & lacks;
    return has_it;
  }

  // Counting for both outcomes of a bit settles two bits in one round.
  __device__ void settle(int bit, RowTeam& team) {
    unsigned counts[round_bits == 1 ? 1 : 3] = {};
#pragma unroll
    for (int w = 0; w < words; ++w) {
      counts[0] += __popc(tied[w] & keys[w][bit]);
      if constexpr (round_bits == 2) {
        counts[round_bits - 1] += __popc(tied[w] & keys[w][bit] & keys[w][bit - 1]);
        counts[round_bits] += __popc(tied[w] & ~keys[w][bit] & keys[w][bit - 1]);
      }
    }
    team.sum(counts);
    const bool has_it = decide(bit, counts[0]);
    if constexpr (round_bits == 2) decide(bit - 1, has_it ? counts[round_bits - 1] : counts[round_bits]);
  }

  // Ties go to the lowest indices. The counts of a word's two runs share the halves of one number.
  __device__ void break_ties(RowTeam& team) {
    unsigned before[words], totals[words];
#pragma unroll
    for (int w = 0; w < words; ++w) before[w] = __popc(tied[w] & 0xffff) | __popc(tied[w] >> 16) << 16;
    team.scan(before, totals);
    int open = wanted;
#pragma unroll
    for (int run = 0; run < 2 * words; ++run) {
      const int w = run / 2, shift = run % 2 * 16;
      chosen[w] |= first_members(tied[w] & 0xffffu << shift, open - int(before[w] >> shift & 0xffff));
      open -= totals[w] >> shift & 0xffff;
    }
  }
};

template <bool Wide>
__device__ void load(const Row& row, Octet (&scores)[words][4]) {
#pragma unroll
  for (int i = 0; i < 4 * words; ++i) scores[i / 4][i % 4] = row.load<Wide>(i / 2, i % 2);
}

extern "C" __global__ void __launch_bounds__(block_threads, 1) sliced(const Arguments args) {
  RowTeam team;
  const Row row(args);
  if (is_in_first(args.prefetch_mb, block_threads * words * 32 * sizeof(T))) {
#pragma unroll
    for (int run = 0; run < 2 * words; ++run) row.prefetch(run);
  }
  wait_and_hand_over(args.handover);

  Octet scores[words][4];
  row.has_wide_runs() ? load<true>(row, scores) : load<false>(row, scores);
  Search search;
  search.wanted = min(args.k, args.n);
#pragma unroll
  for (int w = 0; w < words; ++w) {
    search.keys[w] = BitPlanes(scores[w]);
    search.tied[w] = row.members(2 * w) | row.members(2 * w + 1) << 16;
  }
#pragma unroll
  for (int bit = kBits - 1; bit >= 0; bit -= round_bits) search.settle(bit, team);
  search.break_ties(team);
#pragma unroll
  for (int run = 0; run < 2 * words; ++run) row.store(run, search.chosen[run / 2] >> run % 2 * 16);
}
