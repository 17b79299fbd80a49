#pragma once

#include "workloads/linear.hpp"
#include "workloads/quantization.hpp"

namespace wt {

inline constexpr std::int64_t kMaxRanks = 1024;

struct Parallelism {
  std::int64_t tensor = 1;
  std::int64_t expert = 1;

  // Below the tensor-parallel size, ranks share experts. Above it, data-parallel replicas pool their tokens.
  [[nodiscard]] bool is_valid() const { return tensor % expert == 0 || expert % tensor == 0; }
  [[nodiscard]] std::int64_t ranks_per_expert() const { return std::max<std::int64_t>(tensor / expert, 1); }
  [[nodiscard]] std::int64_t replicas() const { return std::max<std::int64_t>(expert / tensor, 1); }
};

struct Weight {
  Linear linear;
  const Quantization* fp8 = nullptr;
};

// The features that one of `ranks` ranks holds.
std::int64_t share_of(const Extent& extent, std::int64_t ranks);

// Throws, with the layer and the sizes that work, unless every rank gets whole heads and whole scale blocks.
void check_sharding(const std::vector<Weight>& weights, Parallelism parallelism);

// What one rank multiplies for a step of `tokens` tokens. The sharding must have been checked.
struct RankWork {
  std::int64_t m, n, k;
  std::int64_t groups = 0;  // the rank's routed experts
};
RankWork rank_work(const Linear& linear, Parallelism parallelism, std::int64_t tokens);

}  // namespace wt
