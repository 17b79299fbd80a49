// Stores a thread's `Rows` x `Width` outputs straight from its registers. All that can be worked out ahead is, since
// the next kernel waits for these stores.
#pragma once

#include "epilogue.cuh"

template <int Rows, int Width>
class DirectStore {
 public:
  static constexpr int kNoRow = 0x7fffffff;

  // `row(i)` gives the i-th row, or kNoRow. Must follow wait_for_previous_kernel.
  template <class Row>
  __device__ DirectStore(const Arguments& args, const Tile& tile, int column, Row row)
      : top_(args.y.data + column),
        pitch_(args.y.stride[0]),
        count_(tile.end_column(args) - column),
        residual_{args.residual.data + column, {args.residual.stride[0]}} {
    uint64 places = uint64(top_) | pitch_ * sizeof(*top_);
    if (residual) places |= uint64(residual_.data) | residual_.stride[0] * sizeof(*top_);
    const bool is_whole = count_ >= Width && places % sizeof(Outputs) == 0;
    whole_rows_ = is_whole ? tile.end_row : 0;
    partial_rows_ = is_whole || count_ <= 0 ? 0 : tile.end_row;
    asm volatile("" : "+l"(top_), "+r"(whole_rows_), "+r"(partial_rows_));  // or the compiler defers them
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      rows_[i] = row(i) >= tile.first_row ? row(i) : kNoRow;
      input_scales_[i] = input_scale(args, rows_[i]);
      selects_row_[i] = tile.selects_row(rows_[i]);
    }
#pragma unroll
    for (int i = 0; i < planes * Width; ++i) {
      terms_[i / Width][i % Width] = weight_terms(args, tile.group, i / Width, column + i % Width);
      selects_column_[i % Width] = tile.selects_column(args, column + i % Width);
    }
  }

  // `sums(i, plane)` gives the i-th row's sums, as a Vector<float, Width>.
  template <class Sums>
  __device__ void store(Sums sums) const {
    Outputs outputs[Rows] = {};
    if (residual) for_each_place(outputs, [&](auto& value, int row, int j) { value = *as(value, &residual_(row, j)); });
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      const Vector<float, Width> first = sums(i, 0), last = planes > 1 ? sums(i, planes - 1) : first;
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        const float value = activate(linear(first.element[j], input_scales_[i], terms_[0][j]),
                                     linear(last.element[j], input_scales_[i], terms_[planes - 1][j]));
        outputs[i].element[j] = output(selects_row_[i] && selects_column_[j] ? value : 0, outputs[i].element[j]);
      }
    }
    for_each_place(outputs, [&](auto& value, int row, int j) { *as(value, top_ + row * pitch_ + j) = value; });
  }

 private:
  using Outputs = Vector<Element<out>, Width>;

  template <class T>
  __device__ static T* as(T&, const Element<out>* place) {
    __builtin_assume(__isGlobal(place));
    return reinterpret_cast<T*>(const_cast<Element<out>*>(place));
  }

  template <class Move>
  __device__ void for_each_place(Outputs (&outputs)[Rows], Move move) const {
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      if (rows_[i] < whole_rows_) move(outputs[i], rows_[i], 0);
    }
    if (partial_rows_ == 0) return;
#pragma unroll
    for (int i = 0; i < Rows * Width; ++i) {
      const int row = rows_[i / Width], j = i % Width;
      if (row < partial_rows_ && j < count_) move(outputs[i / Width].element[j], row, j);
    }
  }

  Element<out>* top_;
  int64 pitch_;
  int count_;
  Tensor<const Element<out>, 2> residual_;
  int whole_rows_;    // rows below this take one wide move
  int partial_rows_;  // rows below this take a move for each element
  int rows_[Rows];
  float input_scales_[Rows];
  bool selects_row_[Rows], selects_column_[Width];
  WeightTerms terms_[planes][Width];
};
