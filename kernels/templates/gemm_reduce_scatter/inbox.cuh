// Adds the pieces of this rank's inbox in rank order, as they arrive, and stores them in y. A warp takes whole pieces.
#pragma once

#include "common/dependent_launch.cuh"
#include "common/pack.cuh"
#include "partials.cuh"

using OutputPack = Pack<Element<out>>;

__device__ inline unsigned piece_count(const Arguments& args) {
  return rows_of_a_rank(args) * ceil_div(unsigned(args.n), 32u * kPackColumns);
}

// A lane's share of a piece.
struct OutputPlace {
  int row, column;

  // Divides with `reciprocal(args)`, which is quicker when there are many pieces.
  __device__ OutputPlace(const Arguments& args, unsigned piece, unsigned reciprocal) {
    const unsigned rows = rows_of_a_rank(args), least = __umulhi(piece, reciprocal), rest = piece - least * rows;
    row = rest < rows ? rest : rest - rows;
    column = ((least + (rest >= rows)) * 32 + threadIdx.x % 32) * kPackColumns;
  }
  __device__ static unsigned reciprocal(const Arguments& args) { return ~0u / max(rows_of_a_rank(args), 1u); }

  // Nothing comes for the rows that pad m, which are zero.
  __device__ bool has_partials(const Arguments& args) const {
    return column < int(args.n) && int(args.peers.rank) * rows_of_a_rank(args) + row < unsigned(args.m);
  }

  __device__ void store(const Arguments& args, OutputPack sums) const {
    if (OutputPack::tiles(args.y, args.n)) return sums.store<true>(&args.y(row, column), int(args.n) - column);
#pragma unroll 1
    for (int i = 0; i < min(kPackColumns, int(args.n) - column); ++i) {
      args.y(row, column + i) = reinterpret_cast<Element<out>&>(sums.word[0]);
#pragma unroll
      for (int j = 0; j < 4; ++j)
        sums.word[j] = __funnelshift_rc(sums.word[j], sums.word[(j + 1) % 4], 8 * sizeof(Element<out>));
    }
  }
};

// `Loads` is how many a lane has in flight, which its registers limit.
template <int Loads>
class Inbox {
 public:
  static constexpr int kPieces = Loads > ranks ? Loads / ranks : 1;

  // See PeerCall::meet.
  __device__ Inbox(const Arguments& args, bool leads, unsigned warps)
      : args_(args), call_((wait_for_previous_kernel(), args.peers)), is_in_step_(call_.meet(leads, warps)) {}

  // Takes kPieces pieces, `step` apart. If the ranks have fallen out of step, their sums are NaN.
  __device__ void add(unsigned first, unsigned step) const {
    bool is_due[kPieces];
#pragma unroll
    for (int i = 0; i < kPieces; ++i) is_due[i] = OutputPlace(args_, first + i * step, reciprocal_).has_partials(args_);
    float sums[kPieces][kPackColumns];
#pragma unroll
    for (int first_rank = 0; first_rank < ranks; first_rank += kRanksAtOnce) {
      const auto for_each_partial = [&](auto action) {
#pragma unroll
        for (int i = 0; i < kPieces; ++i) {
          char* const piece = place_of(i == 0 || is_due[i] ? first + i * step : first);
#pragma unroll
          for (int j = 0; j < min(kRanksAtOnce, int(ranks) - first_rank); ++j)
            action(i, j, piece + (first_rank + j) * piece_bytes);
        }
      };
      Words words[kPieces][kRanksAtOnce];
      for (bool goes_on = is_in_step_;;) {
        for_each_partial([&](int i, int j, char* place) { words[i][j] = load_shared_by_gpus<4>(place); });
        unsigned least[kPieces];
        for_each_partial([&](int i, int j, char*) { least[i] = least_of(words[i][j], j == 0 ? ~0u : least[i]); });
        bool are_whole = true;
#pragma unroll
        for (int i = 0; i < kPieces; ++i) are_whole &= !is_due[i] || least[i] != 0;
        if (are_whole || !goes_on) break;
        unsigned late = 0;
        for_each_partial([&](int i, int j, char*) {
          late = is_due[i] && least_of(words[i][j]) == 0 ? i * 8 + first_rank + j : late;
        });
        // While some have not come, only one is watched, which spares L2.
        const char* watched = place_of(first + late / 8 * step) + late % 8 * piece_bytes;
        goes_on = call_.wait_for(late % 8, [&] { return least_of(load_shared_by_gpus<4>(watched)) != 0; });
      }
      for_each_partial([&](int i, int j, char* place) {
        if (is_due[i]) __stcs(reinterpret_cast<uint4*>(place), {});  // the next use is two calls away
#pragma unroll
        for (int e = 0; e < kPackColumns; ++e)
          sums[i][e] = first_rank + j == 0 ? value_of(words[i][j], e) : sums[i][e] + value_of(words[i][j], e);
      });
    }
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      OutputPack pack = OutputPack::of([&](int e) { return sums[i][e]; });
#pragma unroll
      for (unsigned& word : pack.word) word = !is_due[i] ? 0 : is_in_step_ ? word : ~0u;
      OutputPlace(args_, first + i * step, reciprocal_).store(args_, pack);
    }
  }

 private:
  static constexpr int kRanksAtOnce = Loads < ranks ? Loads : ranks;
  using Words = Vector<unsigned, 4>;

  // Zero while a word has not come.
  __device__ static unsigned least_of(Words words, unsigned least = ~0u) {
#pragma unroll
    for (unsigned word : words.element) least = min(least, word);
    return least;
  }

  __device__ static float value_of(Words words, int index) {
    const unsigned* word = words.element;
    // ~word << 16, in one instruction.
    if (out == bf16 && index % 2 == 0) return __uint_as_float(word[index / 2] * 0xffff0000u + 0xffff0000u);
    return OutputPack{~word[0], ~word[1], ~word[2], ~word[3]}[index];
  }

  __device__ char* place_of(unsigned piece) const {
    char* place = call_.half(args_.peers.own) + threadIdx.x % 32 * 16 + uint64(piece) * (ranks * piece_bytes);
    __builtin_assume(__isGlobal(place));
    return place;
  }

  const Arguments& args_;
  const PeerCall call_;
  const bool is_in_step_;
  const unsigned reciprocal_ = OutputPlace::reciprocal(args_);
};
