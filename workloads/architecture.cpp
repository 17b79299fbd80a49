#include "workloads/architecture.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr Switch kAlways{nullptr, true};
constexpr Switch kAttentionBias{"attention_bias"};
constexpr Switch kMlpBias{"mlp_bias"};
constexpr Switch kUseBias{"use_bias", true};
constexpr MlpNames kUngated{.gate = nullptr};
constexpr Mixture kDeepseekMixture{
    .experts = "n_routed_experts", .shared_experts = "n_shared_experts", .leading_dense = "first_k_dense_replace"};

// clang-format off
constexpr auto kArchitectures = std::to_array<Architecture>({
    {.name = "DeepseekV2ForCausalLM", .model_types = "deepseek_v2", .mixer = Mixer::kLatentAttention,
     .mixture = kDeepseekMixture},
    {.name = "DeepseekV3ForCausalLM", .model_types = "deepseek_v3 kimi_k2", .mixer = Mixer::kLatentAttention,
     .mixture = kDeepseekMixture},
    {.name = "GemmaForCausalLM", .model_types = "gemma", .head_size_defaults_to_share = false},
    {.name = "Gemma2ForCausalLM", .model_types = "gemma2", .head_size_defaults_to_share = false,
     .qkv_bias = kAttentionBias, .output_bias = kAttentionBias},
    {.name = "Gemma3ForCausalLM", .model_types = "gemma3_text", .head_size_defaults_to_share = false,
     .qkv_bias = kAttentionBias, .output_bias = kAttentionBias},
    {.name = "Glm4ForCausalLM", .model_types = "glm4", .head_size_defaults_to_share = false,
     .qkv_bias = {"attention_bias", true}},
    {.name = "Glm4MoeForCausalLM", .model_types = "glm4_moe", .qkv_bias = kAttentionBias,
     .mixture = {.experts = "n_routed_experts", .shared_experts = "n_shared_experts",
                 .leading_dense = "first_k_dense_replace", .router = Precision::kFp32}},
    {.name = "GraniteForCausalLM", .model_types = "granite", .kv_heads_default_to_heads = true,
     .qkv_bias = kAttentionBias, .output_bias = kAttentionBias, .mlp_bias = kMlpBias},
    {.name = "LlamaForCausalLM", .model_types = "llama", .kv_heads_default_to_heads = true,
     .qkv_bias = kAttentionBias, .output_bias = kAttentionBias, .mlp_bias = kMlpBias},
    {.name = "MistralForCausalLM", .model_types = "mistral"},
    {.name = "MixtralForCausalLM", .model_types = "mixtral", .mlp = {"w1", "w3", "w2"},
     .mixture = {.experts = "num_local_experts", .width = "intermediate_size", .module = "block_sparse_moe"}},
    {.name = "NemotronForCausalLM", .model_types = "nemotron", .kv_heads_default_to_heads = true,
     .qkv_bias = kAttentionBias, .output_bias = kAttentionBias, .mlp_bias = kMlpBias, .mlp = kUngated},
    {.name = "NemotronHForCausalLM", .model_types = "nemotron_h", .mixer = Mixer::kHybrid,
     .head_size_defaults_to_share = false, .mlp_bias = kMlpBias, .mlp = kUngated},
    {.name = "Olmo2ForCausalLM", .model_types = "olmo2", .kv_heads_default_to_heads = true},
    {.name = "Olmo3ForCausalLM", .model_types = "olmo3", .kv_heads_default_to_heads = true},
    {.name = "PhiForCausalLM", .model_types = "phi", .kv_heads_default_to_heads = true, .qkv_bias = kAlways,
     .output_bias = kAlways, .mlp_bias = kAlways, .head_bias = true, .mlp = {nullptr, "fc1", "fc2"}},
    {.name = "Phi3ForCausalLM", .model_types = "phi3", .kv_heads_default_to_heads = true,
     .mlp = {.gate = "gate_up_proj"}},
    {.name = "Qwen2ForCausalLM", .model_types = "qwen2 qwen2_vl_text qwen2_5_vl_text", .qkv_bias = kAlways},
    {.name = "Qwen2VLForConditionalGeneration", .model_types = "qwen2_vl", .qkv_bias = kAlways},
    {.name = "Qwen2_5_VLForConditionalGeneration", .model_types = "qwen2_5_vl", .qkv_bias = kAlways},
    {.name = "Qwen2MoeForCausalLM", .model_types = "qwen2_moe", .qkv_bias = kAlways,
     .mixture = {.experts = "num_experts", .shared_width = "shared_expert_intermediate_size"}},
    {.name = "Qwen3ForCausalLM", .model_types = "qwen3 qwen3_vl_text", .head_size_defaults_to_share = false,
     .qkv_bias = kAttentionBias},
    {.name = "Qwen3MoeForCausalLM", .model_types = "qwen3_moe qwen3_vl_moe_text", .qkv_bias = kAttentionBias,
     .mixture = {.experts = "num_experts"}},
    {.name = "Starcoder2ForCausalLM", .model_types = "starcoder2", .qkv_bias = kUseBias, .output_bias = kUseBias,
     .mlp_bias = kUseBias, .mlp = {nullptr, "c_fc", "c_proj"}},
});
// clang-format on

}  // namespace

// The class decides, as it does in vLLM: a draft model or a classifier shares its model_type with the language model.
const Architecture& find_architecture(const ModelConfig& config) {
  const std::vector<std::string> classes = config.words("architectures");
  const std::string model_type = config.word("model_type");
  if (classes.empty() && model_type.empty()) reject("it has neither architectures nor model_type");
  for (const Architecture& architecture : kArchitectures) {
    const auto types = split(architecture.model_types, " ");
    if (classes.empty() ? std::ranges::count(types, model_type) > 0 : lower(classes[0]) == lower(architecture.name)) {
      return architecture;
    }
  }
  reject("unknown architecture {}{}; list its GEMMs with --shapes; known: {}",
         classes.empty() ? "" : quote(classes[0]) + " ", fmt::format("of model_type {}", quote(model_type)),
         names_of(kArchitectures));
}

}  // namespace wt
