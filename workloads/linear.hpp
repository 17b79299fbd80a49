#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wt {

enum class Split {
  kNone,
  kEven,
  kEvenOrCopied,  // more ranks than units share each unit, as with KV heads
};

// `count` units of `width` features. Tensor parallelism never cuts a unit.
struct Extent {
  std::int64_t count = 0;
  std::int64_t width = 1;
  Split split = Split::kNone;
  const char* unit = "features";
};

enum class Precision { kQuantizable, kActivations, kFp32 };

// What goes with a matrix: attention after kQkv, SwiGLU after kGateUp, and reordering after kRouter.
enum class Role { kPlain, kQkv, kLatentKv, kGateUp, kRouter };

// One weight matrix of a model, before it is sharded.
struct Linear {
  std::string name;    // in vLLM
  std::string module;  // in the checkpoint; of the first part, where several are fused
  std::vector<Extent> outputs;
  Extent input;
  bool bias = false;
  Precision precision = Precision::kQuantizable;
  std::int64_t experts = 0;  // routed ones, each with such a matrix
  std::int64_t experts_per_token = 0;
  Role role = Role::kPlain;
  const char* gap = nullptr;  // what vLLM does with it beyond a GEMM
  const char* attention_gap = nullptr;
};

}  // namespace wt
