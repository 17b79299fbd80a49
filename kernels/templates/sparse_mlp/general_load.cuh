// How the general template fills a stage with what is selected.
#pragma once

#include "chunk.cuh"
#include "general_multiply.cuh"
#include "tiles.cuh"

// `row` and `column` lead from a place in the tile to the matrix.
template <int Rows, int Chunks, class Row, class Column>
__device__ void gather(AsyncTile<Value, Rows, Chunks>& to, Tensor<const Value, 2> matrix, bool keeps_chunks, Row row,
                       Column column) {
  constexpr int kRowStep = threads / Chunks, kTurns = ceil_div(Rows, kRowStep);
  const int index = threadIdx.x % Chunks, first_row = threadIdx.x / Chunks;
  const auto chunk = [&] { return Chunk([&](int j) { return column(index * 8 + j); }); };
  if (Rows < kRowStep && first_row >= Rows) return;

  const bool is_aligned = (uint64(matrix.data) | matrix.stride[0] * sizeof(Value)) % 16 == 0;
  if (is_aligned && (keeps_chunks || chunk().is_whole())) {
    const ChunkSource<> source(matrix, column(index * 8));
    int rows[kTurns];
#pragma unroll
    for (int i = 0; i < kTurns; ++i) rows[i] = row(first_row + i * kRowStep);
#pragma unroll
    for (int i = 0; i < kTurns; ++i) source.start_copy(to.chunk(first_row + i * kRowStep, index), rows[i]);
  } else {
    const Chunk scattered = chunk();
#pragma unroll 1
    for (int i = first_row; i < Rows; i += kRowStep) {
      const int source = row(i);
      scattered.copy_elements(to.chunk(i, index), &matrix(source, 0), source >= 0);
    }
  }
}

struct Loader {
  const Arguments& args;
  const Tile& tile;

  __device__ void start(Stage& stage, int first_k) const {
    const Selection selection(args);
    const auto input_row = [&](int i) { return tile.first_row + i < tile.end_row ? tile.first_row + i : kPadding; };
    const auto weight_row = [&](int i) { return tile.weight_row(selection, i); };
    const auto weight_k = [&](int i) { return selection.weight_k(first_k + i); };
    const auto input_k = [&](int i) { return Selection::input_k(first_k + i, weight_k(i)); };
    gather(stage.x, args.x, selection.keeps_chunks(), input_row, input_k);
    if constexpr (w_layout == kn) {
      gather(stage.w[0], args.w, args.n % 8 == 0, weight_k, weight_row);
    } else {
      gather(stage.w[0], args.w, selection.keeps_chunks(), weight_row, weight_k);
    }
  }

  // Nothing is left to do once the copies have arrived.
  __device__ void finish(Stage&) const {}
};
