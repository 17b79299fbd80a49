// Turns fp32 sums into outputs, `Width` neighbouring columns of y at a time. All that can be worked out ahead is, since
// the next kernel waits for these stores.
#pragma once

template <int Width>
class Epilogue {
 public:
  struct Row {
    int index;
    float sums[Width];
  };
  static constexpr int kNoRow = 0x7fffffff;

  // Reads the scales and the bias, so it must follow wait_for_previous_kernel. Columns from `end` on are not written.
  __device__ Epilogue(const Arguments& args, int column, int end)
      : top_(args.y.data + column), pitch_(args.y.stride[0]), count_(end - column) {
    const bool is_whole = count_ >= Width && (uint64(top_) | pitch_ * sizeof(*top_)) % sizeof(Outputs) == 0;
    whole_rows_ = is_whole ? args.m : 0;
    partial_rows_ = is_whole || count_ <= 0 ? 0 : args.m;
    asm volatile("" : "+l"(top_), "+r"(whole_rows_), "+r"(partial_rows_));  // or the compiler defers them
    if constexpr (dtype == fp8) scale_ = args.x_scale(0) * args.w_scale(0);
    if constexpr (bias) {
#pragma unroll
      for (int i = 0; i < Width; ++i) bias_[i] = i < count_ ? float(args.bias(column + i)) : 0.f;
    }
  }

  // `sums(i)` gives the i-th row's index and its sums.
  template <int Rows, class Sums>
  __device__ void store(Sums sums) const {
    Row rows[Rows];
    Outputs outputs[Rows];
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      rows[i] = sums(i);
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        outputs[i].element[j] = bias ? fmaf(rows[i].sums[j], scale_, bias_[j]) : rows[i].sums[j] * scale_;
      }
    }
#pragma unroll
    for (int i = 0; i < Rows; ++i) {
      if (rows[i].index < whole_rows_) {
        auto* to = reinterpret_cast<Outputs*>(top_ + rows[i].index * pitch_);
        __builtin_assume(__isGlobal(to));
        *to = outputs[i];
      }
    }
    if (partial_rows_ == 0) return;
#pragma unroll
    for (int i = 0; i < Rows * Width; ++i) {
      const int row = rows[i / Width].index, j = i % Width;
      if (row < partial_rows_ && j < count_) top_[row * pitch_ + j] = outputs[i / Width].element[j];
    }
  }

 private:
  using Outputs = Vector<Element<out>, Width>;

  Element<out>* top_;
  int64 pitch_;
  int count_;
  int whole_rows_;    // rows that take one wide store
  int partial_rows_;  // rows that take a store for each element
  float scale_ = 1;
  float bias_[Width] = {};
};
