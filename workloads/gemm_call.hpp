#pragma once

#include "workloads/workload.hpp"

namespace wt {

enum class Scales { kTensor, kRow, kBlock };

inline const char* name_of(Scales scales) {
  return std::array{"tensor", "row", "block"}[static_cast<std::size_t>(scales)];
}

// y[m,n] = x[m,k] * w[n,k]^T, as a model or a log needs it, whether or not an operation can do it.
struct GemmCall {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t groups = 0;  // of rows, each with a w of its own
  std::string dtype;
  std::string out;  // empty where it follows from dtype
  Scales scales = Scales::kTensor;
  bool bias = false;
  std::string activation = "none";
  bool residual = false;
  bool fast_accumulate = false;
  // Otherwise the operand lies transposed.
  bool x_is_k_major = true;
  bool w_is_k_major = true;
  std::int64_t batches = 1;
};

inline constexpr std::int64_t kScaleBlock = 128;
inline constexpr const char* kOtherBlocks = "gemm's scale blocks are 1 x 128 in x and 128 x 128 in w";
inline constexpr const char* kMixedInputs = "gemm needs x and w of one dtype";

// Gives false if the call was skipped.
bool add_gemm(Workload& workload, const GemmCall& call, const Caller& caller);

// Our name for a type of PyTorch or CUDA, such as "torch.bfloat16" or "R_16BF". Other words come back as they are.
std::string dtype_name(std::string_view spelling);

}  // namespace wt
