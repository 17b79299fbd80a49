#pragma once

#include <functional>

#include "workloads/gemm_call.hpp"
#include "workloads/model_config.hpp"

namespace wt {

// How a checkpoint keeps its weights in FP8.
struct Quantization {
  Scales scales = Scales::kTensor;
  std::int64_t block_n = 1;
  std::int64_t block_k = 1;
  std::vector<std::function<bool(const std::string&)>> exclusions;

  [[nodiscard]] bool covers(const std::string& module) const;
};

// Reads a config's quantization_config, or the `quantization` of ModelOpt's hf_quant_config.json.
// Empty unless weights and activations are both FP8.
std::optional<Quantization> read_fp8_quantization(const ModelConfig& declaration);

// Its own name for its method, for messages.
std::string quantization_name(const ModelConfig& declaration);

}  // namespace wt
