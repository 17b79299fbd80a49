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
    constexpr unsigned kRowPacks = staged_pieces * piece_columns / kPackColumns;
    const unsigned lane = threadIdx.x % 32;
    const int width = min(count * piece_columns, padded_columns(args) - left);
    char* const row_of_lane = partial_row(args, top + lane % 16);
    __syncwarp();
#pragma unroll(holds ? 2 : 4)
    for (unsigned first = 0; first < 16 * kRowPacks; first += 32) {
      const int row = (first + lane) / kRowPacks, column = (first + lane) % kRowPacks * kPackColumns;
      char* const to = reinterpret_cast<char*>(__shfl_sync(~0u, uint64(row_of_lane), row));
      const uint4 values = staged[column / piece_columns].chunk(row, column % piece_columns / kPackColumns);
      if (tile.stores(top + row) && column < width) send_partial(to + partial_offset(args, left + column), values);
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
  unsigned taken_;  // of this block's pieces
};
