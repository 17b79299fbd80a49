#pragma once

#include "workloads/linear.hpp"
#include "workloads/model_config.hpp"

namespace wt {

// A fact that is fixed, or that a key of the config may change.
struct Switch {
  const char* key = nullptr;
  bool if_absent = false;

  [[nodiscard]] bool in(const ModelConfig& config) const {
    return key != nullptr ? config.flag(key, if_absent) : if_absent;
  }
};

// The keys that size a mixture of experts, and where it stands.
struct Mixture {
  const char* experts = nullptr;
  const char* width = "moe_intermediate_size";
  const char* shared_experts = nullptr;  // as a number of routed experts
  const char* shared_width = nullptr;    // of one shared expert that has a gate of its own
  const char* leading_dense = nullptr;   // layers that keep the plain MLP
  const char* module = "mlp";
  Precision router = Precision::kActivations;
};

// The checkpoint's names for the matrices of an MLP. One with no `gate` is ungated.
struct MlpNames {
  const char* gate = "gate_proj";
  const char* up = "up_proj";
  const char* down = "down_proj";
};

enum class Mixer {
  kAttention,
  kLatentAttention,
  kHybrid,  // each layer is one Mamba-2 mixer, attention or MLP, as hybrid_override_pattern says
};

struct Architecture {
  const char* name;         // in `architectures`
  const char* model_types;  // separated by spaces
  Mixer mixer = Mixer::kAttention;
  // Without these the key is required, because the architecture's default is one model's size and not a rule.
  bool kv_heads_default_to_heads = false;
  bool head_size_defaults_to_share = true;
  Switch qkv_bias;
  Switch output_bias;
  Switch mlp_bias;
  bool head_bias = false;
  MlpNames mlp;
  Mixture mixture;
};

const Architecture& find_architecture(const ModelConfig& config);

// Every matrix that a token passes, layer by layer.
std::vector<Linear> linears_of(const Architecture& architecture, const ModelConfig& config);

}  // namespace wt
