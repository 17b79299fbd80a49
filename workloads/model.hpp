#pragma once

#include "workloads/sharding.hpp"

namespace wt {

struct Deployment {
  Parallelism parallelism;
  std::string dtype;  // empty for the checkpoint's own
  std::vector<std::int64_t> tokens{1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 160, 192, 256, 384, 512};
  std::vector<std::int64_t> lengths{2048};  // of a sequence in the KV cache
  // The forms of gate_up_proj.
  bool plain_gate_up = true;
  bool swiglu_gate_up = false;
};

struct Model {
  ModelConfig config;
  std::optional<ModelConfig> sidecar;  // ModelOpt's hf_quant_config.json
};

// From a Hugging Face config.json, or the folder that holds it.
Model read_model(const fs::path& path);

// The operations of one rank. A shape's calls are those of one forward pass.
void add_model(Workload& workload, const Model& model, const Deployment& deployment);

}  // namespace wt
