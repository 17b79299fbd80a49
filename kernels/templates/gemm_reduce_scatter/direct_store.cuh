// Sends a thread's `Rows` x `Width` products straight from its registers. It takes the place of gemm's DirectStore.
#pragma once

#include "epilogue.cuh"
#include "finish.cuh"

template <int Rows, int Width>
class DirectStore {
 public:
  static constexpr int kNoRow = 0x7fffffff;

  template <class Row>
  __device__ DirectStore(const Arguments& args, const Tile& tile, int column, Row row) {
    const bool has_columns = column < min(tile.first_column + tile_n, padded_columns(args));
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      places_[i] =
          has_columns && tile.stores(row(i)) ? partial_row(args, row(i)) + partial_offset(args, column) : nullptr;
      input_scales_[i] = input_scale(args, row(i));
    }
#pragma unroll
    for (int j = 0; j < Width; ++j) terms_[j] = weight_terms(args, tile.group, 0, column + j);
  }

  template <class Sums>
  __device__ void store(Sums sums) const {
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      const Vector<float, Width> row = sums(i, 0);
      Vector<Element<out>, Width> values;
#pragma unroll
      for (int j = 0; j < Width; ++j) values.element[j] = linear(row.element[j], input_scales_[i], terms_[j]);
      if (places_[i] != nullptr) send_partial(places_[i], values);
    }
  }

 private:
  char* places_[Rows];
  float input_scales_[Rows];
  WeightTerms terms_[Width];
};
