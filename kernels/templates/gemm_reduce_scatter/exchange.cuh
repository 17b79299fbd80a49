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
    const int width = min(count * piece_columns, padded_columns(args) - left), lane_row = threadIdx.x % 32 / kRowLanes;
    const bool are_alike = tile.stores(top) && tile.stores(top + 15) &&
                           (route != fused || owner_of(args, top) == owner_of(args, top + 15));
    __syncwarp();
#pragma unroll
    for (int start = 0; start < kRowPacks; start += kRowLanes) {
      const unsigned column = (start + threadIdx.x % kRowLanes) * kPackColumns;
      if (int(column) >= width) continue;  // the width is negative past the end of n
      const auto pack = [&](int row) {
        return staged[column / piece_columns].chunk(row, column % piece_columns / kPackColumns);
      };
      const uint64 offset = partial_offset(args, left + column);
      if (are_alike) {
        // The tensor cores wait for each instruction here, so there is one address, and several loads are in flight.
        char* const to = partial_row(args, top) + offset + lane_row * partial_pitch(args);
#pragma unroll
        for (int first = 0; first < 16; first += kBatch * kRowsAtOnce) {
          uint4 packs[kBatch];
#pragma unroll
          for (int i = 0; i < kBatch; ++i) packs[i] = pack(first + i * kRowsAtOnce + lane_row);
#pragma unroll
          for (int i = 0; i < kBatch; ++i)
            send_partial(to + (first + i * kRowsAtOnce) * partial_pitch(args), packs[i], args.evict_last);
        }
      } else {
#pragma unroll 1
        for (int row = lane_row; row < 16; row += kRowsAtOnce) {
          if (tile.stores(top + row)) send_partial(partial_row(args, top + row) + offset, pack(row), args.evict_last);
        }
      }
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
  static constexpr int kRowPacks = staged_pieces * piece_columns / kPackColumns;
  static constexpr int kRowLanes = kRowPacks > 16 ? 32 : kRowPacks > 8 ? 16 : kRowPacks > 4 ? 8 : kRowPacks > 2 ? 4 : 2;
  static constexpr int kRowsAtOnce = 32 / kRowLanes, kBatch = kRowLanes < 8 ? kRowLanes / 2 : 4;

  unsigned taken_;  // of this block's pieces
};
