#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workloads/architecture.hpp"

namespace wt {
namespace {

constexpr std::int64_t kMaxLayers = 512;
constexpr std::int64_t kVocabularyPadding = 64;

Extent whole(std::int64_t features) { return {features}; }

class Builder {
 public:
  Builder(const Architecture& architecture, const ModelConfig& config)
      : architecture_(architecture), config_(config), hidden_(whole(config.size("hidden_size"))) {}

  std::vector<Linear> build() && {
    const std::int64_t layers = config_.size("num_hidden_layers", kMaxLayers);
    for (std::int64_t layer = 0; layer < layers; ++layer) {
      if (architecture_.mixer == Mixer::kHybrid) {
        hybrid_layer(layer, layers);
      } else {
        transformer_layer(layer);
      }
    }
    const std::int64_t padded =
        (config_.size("vocab_size") + kVocabularyPadding - 1) / kVocabularyPadding * kVocabularyPadding;
    add({"lm_head",
         "lm_head",
         {{padded, 1, Split::kEven, "padded vocabulary entries"}},
         hidden_,
         architecture_.head_bias,
         Precision::kActivations});
    return std::move(linears_);
  }

 private:
  Linear& add(Linear linear, Role role = Role::kPlain) {
    linear.role = role;
    return linears_.emplace_back(std::move(linear));
  }

  void transformer_layer(std::int64_t layer) {
    const std::string path = fmt::format("model.layers.{}.", layer);
    if (architecture_.mixer == Mixer::kLatentAttention) {
      latent_attention(path + "self_attn.");
    } else {
      attention(path + "self_attn.");
    }
    if (has_experts(layer)) {
      mixture(path + architecture_.mixture.module + ".");
    } else {
      mlp("", path + "mlp.", config_.size("intermediate_size"));
    }
  }

  void hybrid_layer(std::int64_t layer, std::int64_t layers) {
    const std::string pattern = config_.word("hybrid_override_pattern");
    if (std::ssize(pattern) != layers)
      reject("hybrid_override_pattern must have a letter for each of {} layers", layers);
    const std::string path = fmt::format("backbone.layers.{}.mixer.", layer);
    switch (pattern[layer]) {
      case 'M': return mamba(path);
      case '*': return attention(path);
      case '-': return mlp("", path, config_.size("intermediate_size"));
      default:
        reject("hybrid_override_pattern has the unknown layer {}; known: M, *, -", quote(pattern.substr(layer, 1)));
    }
  }

  [[nodiscard]] std::int64_t head_size(std::int64_t heads) const {
    if (config_.has("head_dim")) return config_.size("head_dim");
    if (config_.has("attention_head_dim")) return config_.size("attention_head_dim");
    const bool is_share = architecture_.head_size_defaults_to_share && hidden_.count % heads == 0;
    return is_share ? hidden_.count / heads : config_.size("head_dim");
  }

  [[nodiscard]] const char* attention_gap() const {
    const bool has_window = config_.has("sliding_window") && config_.flag("use_sliding_window", true);
    return has_window || config_.has("attn_logit_softcapping")
               ? "decode_attention has no sliding window and no cap on its scores"
               : nullptr;
  }

  void attention(const std::string& path) {
    const std::int64_t heads = config_.size("num_attention_heads");
    const bool is_multi_head = architecture_.kv_heads_default_to_heads && !config_.has("num_key_value_heads");
    const Extent query{heads, head_size(heads), Split::kEven, "attention heads"};
    const Extent key{is_multi_head ? heads : config_.size("num_key_value_heads"), query.width, Split::kEvenOrCopied,
                     "KV heads"};
    add({"qkv_proj", path + "q_proj", {query, key, key}, hidden_, architecture_.qkv_bias.in(config_)}, Role::kQkv)
        .attention_gap = attention_gap();
    add({"o_proj", path + "o_proj", {hidden_}, query, architecture_.output_bias.in(config_)});
  }

  void latent_attention(const std::string& path) {
    const auto heads = [&](std::int64_t width) {
      return Extent{config_.size("num_attention_heads"), width, Split::kEven, "attention heads"};
    };
    const std::int64_t plain = config_.size("qk_nope_head_dim");
    const std::int64_t rotary = config_.size("qk_rope_head_dim");
    const std::int64_t value = config_.size("v_head_dim");
    const std::int64_t kv_rank = config_.size("kv_lora_rank");
    if (config_.has("q_lora_rank")) {
      const Extent q_rank = whole(config_.size("q_lora_rank"));
      add({"fused_qkv_a_proj", path + "q_a_proj", {q_rank, whole(kv_rank + rotary)}, hidden_});
      add({"q_b_proj", path + "q_b_proj", {heads(plain + rotary)}, q_rank});
    } else {
      add({"q_proj", path + "q_proj", {heads(plain + rotary)}, hidden_});
      add({"kv_a_proj_with_mqa", path + "kv_a_proj_with_mqa", {whole(kv_rank + rotary)}, hidden_});
    }
    add({"kv_b_proj", path + "kv_b_proj", {heads(plain + value)}, whole(kv_rank)}, Role::kLatentKv).gap =
        "this is its form in prefill; decode uses a batch of products, which no operation does";
    add({"o_proj", path + "o_proj", {hidden_}, heads(value)});
  }

  void mamba(const std::string& path) {
    const Extent inner{config_.size("mamba_num_heads"), config_.size("mamba_head_dim"), Split::kEven, "Mamba heads"};
    const Extent time_steps{inner.count, 1, Split::kEven, inner.unit};
    const std::int64_t groups = config_.size("n_groups");
    const Extent state{groups, config_.size("ssm_state_size"), groups == 1 ? Split::kNone : Split::kEven,
                       "Mamba groups"};
    add({"in_proj", path + "in_proj", {inner, inner, state, state, time_steps}, hidden_, config_.flag("use_bias")});
    add({"out_proj", path + "out_proj", {hidden_}, inner, config_.flag("use_bias")});
  }

  void mlp(const std::string& owner, const std::string& path, std::int64_t width) {
    const Extent inner{width, 1, Split::kEven, "intermediate features"};
    const bool bias = architecture_.mlp_bias.in(config_);
    const auto& [gate, up, down] = architecture_.mlp;
    if (gate != nullptr) {
      add({owner + "gate_up_proj", path + gate, {inner, inner}, hidden_, bias}, Role::kGateUp);
    } else {
      add({owner + "up_proj", path + up, {inner}, hidden_, bias});
    }
    add({owner + "down_proj", path + down, {hidden_}, inner, bias});
  }

  [[nodiscard]] bool has_experts(std::int64_t layer) const {
    const Mixture& keys = architecture_.mixture;
    if (keys.experts == nullptr || config_.count(keys.experts) == 0) return false;
    if (keys.leading_dense != nullptr && layer < config_.count(keys.leading_dense)) return false;
    const auto period = [&](const char* key) { return config_.has(key) ? config_.size(key) : 1; };
    return layer % period("moe_layer_freq") == 0 && (layer + 1) % period("decoder_sparse_step") == 0 &&
           std::ranges::count(config_.counts("mlp_only_layers"), layer) == 0;
  }

  void mixture(const std::string& path) {
    const Mixture& keys = architecture_.mixture;
    const std::int64_t experts = config_.size(keys.experts);
    const std::int64_t width = config_.size(keys.width);
    const std::int64_t per_token = config_.size("num_experts_per_tok", experts);
    add({"router", path + "gate", {whole(experts)}, hidden_, false, keys.router}, Role::kRouter).experts_per_token =
        per_token;

    const std::size_t first_routed = linears_.size();
    mlp("experts.", path + "experts.0.", width);
    for (Linear& linear : std::span(linears_).subspan(first_routed)) {
      linear.experts = experts;
      linear.experts_per_token = per_token;
    }

    if (keys.shared_experts != nullptr && config_.count(keys.shared_experts, 0) > 0) {
      mlp("shared_experts.", path + "shared_experts.", config_.count(keys.shared_experts) * width);
    }
    if (keys.shared_width != nullptr && config_.count(keys.shared_width) > 0) {
      mlp("shared_expert.", path + "shared_expert.", config_.count(keys.shared_width));
      add({"shared_expert_gate", path + "shared_expert_gate", {whole(1)}, hidden_, false, Precision::kActivations});
    }
  }

  const Architecture& architecture_;
  const ModelConfig& config_;
  Extent hidden_;
  std::vector<Linear> linears_;
};

}  // namespace

std::vector<Linear> linears_of(const Architecture& architecture, const ModelConfig& config) {
  return Builder(architecture, config).build();
}

}  // namespace wt
