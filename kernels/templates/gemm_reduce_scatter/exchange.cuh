// A persistent block sends each finished tile to its owners. Its two spare warps add what has come for this rank while
// the others multiply, and the consumers help with the rest at the end.
#pragma once

#include "finish.cuh"
#include "tiles.cuh"

class Exchange {
 public:
  static constexpr bool kTakesOutputs = true;

  // A warp's 16 rows from `top`, which lie in the first `count` of `staged`.
  template <class Staged>
  __device__ static void send(const Arguments& args, const Tile& tile, int top, int left, int count, Staged& staged) {
    const int width = min(count * piece_columns, padded_columns(args) - left), end = min(top + 16, tile.end_row);
    __syncwarp();
#pragma unroll 1
    for (int first = max(top, tile.first_row); first < end;) {
      const int stop = min(end, (owner_of(args, first) + 1) * rows_of_a_rank(args));
      send_rows(args, partial_row(args, first) - (first - top) * partial_pitch(args), first - top, stop - top, left,
                width, staged);
      first = stop;
    }
  }

  __device__ void init() { taken_ = 0; }

  template <bool IsConsumer>
  __device__ void collect(const Arguments& args) {
    if constexpr (route == fused) {
      const Inbox<IsConsumer ? 16 : 4> inbox(args, blockIdx.x == 0 && warp_index() == 11, gridDim.x * 10);
      while (true) {
        const unsigned number = __shfl_sync(~0u, threadIdx.x % 32 == 0 ? atomicAdd(&taken_, inbox.kPieces) : 0, 0);
        const unsigned piece = blockIdx.x + number * gridDim.x;
        if (piece >= piece_count(args)) break;
        inbox.add(piece, gridDim.x);
      }
    }
  }

 private:
  // Rows `first` to `end` of the 16, which have one owner. The tensor cores soon wait for this warp, so it reads
  // several packs at once.
  template <class Staged>
  __device__ static void send_rows(const Arguments& args, char* top, int first, int end, int left, int width,
                                   Staged& staged) {
    constexpr unsigned kRowPacks = staged_pieces * piece_columns / kPackColumns, kLanePacks = ceil_div(kRowPacks, 2u);
    const auto for_each_pack = [](unsigned start, auto action) {
#pragma unroll
      for (unsigned i = 0; i < min(4u, kLanePacks - start); ++i) {
        const unsigned pack = (start + i) * 32 + threadIdx.x % 32;
        if (kRowPacks % 2 == 0 || pack < 16 * kRowPacks) action(i, pack / kRowPacks, pack % kRowPacks * kPackColumns);
      }
    };
#pragma unroll
    for (unsigned start = 0; start < kLanePacks; start += 4) {
      uint4 values[4];
      for_each_pack(start, [&](int i, unsigned row, unsigned column) {
        values[i] = staged[column / piece_columns].chunk(row, column % piece_columns / kPackColumns);
      });
      for_each_pack(start, [&](int i, int row, int column) {
        char* const to = top + partial_offset(args, left + column) + row * partial_pitch(args);
        if (row >= first && row < end && column < width) send_partial(to, values[i]);
      });
    }
  }

  unsigned taken_;  // of this block's pieces
};
