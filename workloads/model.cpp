#include "workloads/model.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "workloads/architecture.hpp"
#include "workloads/layer_calls.hpp"

namespace wt {
namespace {

ModelConfig read_config(const fs::path& path) {
  constexpr std::size_t kMaxConfigBytes = 4 << 20;
  std::string text = read_file(path, kMaxConfigBytes);
  return in_context(path.string(), [&] { return ModelConfig(std::move(text)); });
}

ModelConfig language_model(const ModelConfig& config) {
  for (const char* key : {"text_config", "llm_config", "language_config"}) {
    if (auto nested = config.section(key)) return *nested;
  }
  return config;
}

// The 16-bit type of activations, and of the weights that are not quantized.
std::string activation_dtype(Workload& workload, const Model& model, const std::string& wanted) {
  if (wanted == "bf16" || wanted == "fp16") return wanted;
  std::string stated;
  for (const ModelConfig& config : {model.config, language_model(model.config)}) {
    for (const char* key : {"dtype", "torch_dtype"}) {
      if (stated.empty()) stated = dtype_name(config.word(key));
    }
  }
  if (stated == "bf16" || stated == "fp16") return stated;
  if (!stated.empty() && stated != "fp32") reject("its dtype is {}; choose bf16 or fp16 with --dtype", quote(stated));
  workload.note(
      fmt::format("The config states {} dtype, which vLLM serves as bf16", stated.empty() ? "no" : "fp32 as its"));
  return "bf16";
}

std::optional<Quantization> quantization_of(const Model& model, const std::string& wanted) {
  if (wanted == "bf16" || wanted == "fp16") return std::nullopt;
  std::optional<ModelConfig> declaration = model.config.section("quantization_config");
  if (!declaration) declaration = language_model(model.config).section("quantization_config");
  if (!declaration && model.sidecar) declaration = model.sidecar->section("quantization");
  // One that names no method quantizes only the KV cache.
  if (declaration && !quantization_name(*declaration).empty()) {
    if (auto fp8 = read_fp8_quantization(*declaration)) return fp8;
    if (wanted.empty()) {
      reject(
          "no operation covers its quantization, {}, which is not FP8 throughout; --dtype takes its shapes in another "
          "type",
          quote(quantization_name(*declaration)));
    }
  }
  return wanted == "fp8" ? std::optional(Quantization()) : std::nullopt;
}

}  // namespace

Model read_model(const fs::path& path) {
  std::error_code ignored;
  const fs::path file = fs::is_directory(path, ignored) ? path / "config.json" : path;
  Model model{read_config(file)};
  for (const std::string& name :
       {file.stem().string() + ".hf_quant_config.json", std::string("hf_quant_config.json")}) {
    const fs::path sidecar = file.parent_path() / name;
    if (!model.sidecar && fs::exists(sidecar, ignored)) model.sidecar = read_config(sidecar);
  }
  return model;
}

void add_model(Workload& workload, const Model& model, const Deployment& deployment) {
  const ModelConfig config = language_model(model.config);
  const std::vector<Linear> linears = linears_of(find_architecture(config), config);
  const std::string activations = activation_dtype(workload, model, deployment.dtype);
  const std::optional<Quantization> fp8 = quantization_of(model, deployment.dtype);
  std::vector<Weight> weights;
  for (const Linear& linear : linears) {
    const bool is_fp8 = fp8 && linear.precision == Precision::kQuantizable && fp8->covers(linear.module);
    weights.push_back({linear, is_fp8 ? &*fp8 : nullptr});
  }
  check_sharding(weights, deployment.parallelism);

  for (const char* tower : {"vision_config", "audio_config"}) {
    if (model.config.has(tower)) workload.skip("only the language model's shapes are derived", {tower});
  }
  for (const Weight& weight : weights)
    in_context(weight.linear.name, [&] { add_layer_calls(workload, weight, deployment, activations); });
}

}  // namespace wt
