// Turns fp32 sums into outputs, `Width` neighbouring columns of y at a time.
#pragma once

template <int Width>
class Epilogue {
 public:
  // Reads the scales and the bias, so it must follow wait_for_previous_kernel. Columns from `end` on are not written.
  __device__ Epilogue(const Arguments& args, int column, int end) : args_(args), column_(column), count_(end - column) {
    if constexpr (dtype == fp8) scale_ = args.x_scale(0) * args.w_scale(0);
    if constexpr (bias) {
#pragma unroll
      for (int i = 0; i < Width; ++i) bias_[i] = i < count_ ? float(args.bias(column + i)) : 0.f;
    }
  }

  __device__ void store(int row, const float (&sums)[Width]) const {
    if (row >= args_.m) return;
    Outputs outputs;
#pragma unroll
    for (int i = 0; i < Width; ++i) outputs.element[i] = bias ? fmaf(sums[i], scale_, bias_[i]) : sums[i] * scale_;

    Element<out>* to = &args_.y(row, column_);
    if (count_ >= Width && uint64(to) % sizeof(Outputs) == 0) {
      *reinterpret_cast<Outputs*>(to) = outputs;
      return;
    }
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (i < count_) to[i] = outputs.element[i];
    }
  }

 private:
  using Outputs = Vector<Element<out>, Width>;

  const Arguments& args_;
  int column_;
  int count_;
  float scale_ = 1;
  float bias_[Width] = {};
};
