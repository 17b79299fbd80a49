// Stores a warp's 16 rows of a tile by way of shared memory, from where TMA sends them on while the warp multiplies.
// They go in rounds of staged_pieces pieces, each of which is one box of y's tensor map.
#pragma once

#include "common/async_tile.cuh"
#include "common/tma.cuh"
#include "epilogue.cuh"
#include "exchange.cuh"

// A lane's outputs in a fragment: two columns of two rows.
struct alignas(8) OutputFragment {
  Vector<Element<out>, 2> upper, lower;
};

__device__ inline OutputFragment outputs(float4 values, OutputFragment old = {}) {
  return {{output(values.x, old.upper.element[0]), output(values.y, old.upper.element[1])},
          {output(values.z, old.lower.element[0]), output(values.w, old.lower.element[1])}};
}

__device__ inline float4 activate(float4 values, float4 up) {
  return {activate(values.x, up.x), activate(values.y, up.y), activate(values.z, up.z), activate(values.w, up.w)};
}

class StagedStore {
 public:
  static constexpr int kRoundColumns = staged_pieces * piece_columns, kRounds = ceil_div(tile_n, kRoundColumns);

  // `fragment(j, residual)` gives the j-th OutputFragment of the rows from `top`.
  template <class Fragment>
  __device__ void store_round(const Arguments& args, const Tile& tile, int top, int round, Fragment fragment) {
    const int left = tile.first_column + round * kRoundColumns;
    const int count = min(staged_pieces, tile_n / piece_columns - round * staged_pieces);
    if (!open(args, tile, top, left, count)) return;
      // Registers cannot be indexed, so each round has its own code.
#pragma unroll
    for (int first = 0; first < tile_n; first += kRoundColumns) {
      if (round != first / kRoundColumns) continue;
#pragma unroll
      for (int column = 0; column < min(kRoundColumns, tile_n - first); column += 8) {
        auto &upper = *pair(column), &lower = pair(column)[8 * piece_columns / 2];
        const OutputFragment values = fragment((first + column) / 8, OutputFragment{upper, lower});
        upper = values.upper;
        lower = values.lower;
      }
    }
    if (!Exchange::kTakesOutputs) publish_shared_writes();
    send(args, tile, top, left, count);
  }

  // Frees the pieces, and puts the residual in the first `count`. Says whether the tile stores any of their rows.
  __device__ bool open(const Arguments& args, const Tile& tile, int top, int left, int count) {
    const bool has_rows = top + 16 > tile.first_row && top < tile.end_row;
    wait_until_free();
    if (residual && has_rows) fetch_residual(args, top, left, count);
    return has_rows;
  }

  __device__ uint4& chunk(unsigned row, unsigned index) { return pieces_[0].chunk(row, index); }

  // Those who wrote the pieces must have published that.
  __device__ void send(const Arguments& args, const Tile& tile, int top, int left, int count) {
    if (Exchange::kTakesOutputs) return Exchange::send(args, tile, top, left, count, pieces_);
    __syncwarp();
    const bool owns_all_rows = top >= tile.first_row && min(top + 16, int(args.m)) <= tile.end_row;
    // At the end of a row, TMA writes on to the next multiple of 16 bytes.
    const int width = min(count * piece_columns, int(args.n) - left);
    const bool is_aligned = args.y_map_ok && width * sizeof(Element<out>) % 16 == 0;
    if (!is_aligned || !owns_all_rows) return copy_out(args, tile, top, left, width, is_aligned);
    if (elect_one()) {
#pragma unroll
      for (int i = 0; i < staged_pieces; ++i) {
        if (i < count) store_tile(args.y_map, {top, left + i * piece_columns}, &pieces_[i]);
      }
      commit_stores();
    }
  }

  // A block must also wait for this before it ends.
  __device__ static void wait_until_free() {
    if (elect_one()) wait_for_store_reads();
    __syncwarp();
  }

 private:
  // The swizzle repeats every eight rows.
  __device__ Vector<Element<out>, 2>* pair(int column) {
    const unsigned lane = threadIdx.x % 32;
    return reinterpret_cast<Vector<Element<out>, 2>*>(
        &pieces_[column / piece_columns](lane / 4, column % piece_columns + lane % 4 * 2));
  }

  __device__ void fetch_residual(const Arguments& args, int top, int left, int count) {
#pragma unroll 1
    for (int i = 0; i < count; ++i) pieces_[i].fill<32>(args.residual, args.m, args.n, top, left + i * piece_columns);
    wait_for_all_copies();
    __syncwarp();
  }

  // For rows of y that are not aligned, or that lie beside another tile's.
  __device__ void copy_out(const Arguments& args, const Tile& tile, int top, int left, int width, bool is_aligned) {
    const int first = max(tile.first_row - top, 0), end = min(tile.end_row - top, 16);
    const auto copy = [&]<class Unit>(Unit) {
      constexpr unsigned kElements = sizeof(Unit) / sizeof(Element<out>), kUnits = kRoundColumns / kElements;
#pragma unroll(kElements > 1 ? 1 : 4)
      for (unsigned start = first * kUnits; start < end * kUnits; start += 32) {
        const int row = (start + threadIdx.x % 32) / kUnits, column = (start + threadIdx.x % 32) % kUnits * kElements;
        if (row >= end || column >= width) continue;
        reinterpret_cast<Unit&>(args.y(top + row, left + column)) =
            reinterpret_cast<Unit&>(pieces_[column / piece_columns](row, column % piece_columns));
      }
    };
    if (is_aligned) {
      copy(uint4());
    } else {
      copy(Element<out>());
    }
    __syncwarp();
  }

  AsyncTile<Element<out>, 16, piece_columns * sizeof(Element<out>) / 16> pieces_[staged_pieces];
};
