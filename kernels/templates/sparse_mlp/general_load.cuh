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

  if (to.is_aligned(matrix) && (keeps_chunks || chunk().is_whole())) {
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

// A tile that is one block of its matrix arrives as it does in gemm. The others are gathered.
class Loader {
 public:
  __device__ Loader(const Arguments& args, const Tile& tile) : args_(args), tile_(tile) {
    if (!gathers_k) x_ = {args.x, tile.end_row, int(args.k), tile.first_row};
    if (!gathers_weights) w_ = {args.w, tile.columns.end, int(args.k), tile.first_column};
  }

  __device__ void start(Stage& stage, int first_k) const {
    const Selection selection(args_);
    const auto input_row = [&](int i) { return tile_.first_row + i < tile_.end_row ? tile_.first_row + i : kPadding; };
    const auto weight_row = [&](int i) { return tile_.weight_row(selection, i); };
    const auto weight_k = [&](int i) { return selection.weight_k(first_k + i); };
    const auto input_k = [&](int i) { return Selection::input_k(first_k + i, weight_k(i)); };
    if constexpr (gathers_k) {
      gather(stage.x, args_.x, selection.keeps_chunks(), input_row, input_k);
    } else {
      x_.start(stage.x, first_k);
    }
    if constexpr (!gathers_weights) {
      w_.start(stage.w[0], first_k);
    } else if constexpr (w_layout == kn) {
      gather(stage.w[0], args_.w, args_.n % 8 == 0, weight_k, weight_row);
    } else {
      gather(stage.w[0], args_.w, selection.keeps_chunks(), weight_row, weight_k);
    }
  }

  // Once this thread's copies have arrived.
  __device__ void finish(Stage& stage) const {
    if (!gathers_k) x_.straighten(stage.x);
    if (!gathers_weights) w_.straighten(stage.w[0]);
  }

 private:
  const Arguments& args_;
  const Tile& tile_;
  TileFeed<Value, tile_m, 8, threads> x_;
  TileFeed<Value, kWeightRows, kWeightChunks, threads> w_;
};
