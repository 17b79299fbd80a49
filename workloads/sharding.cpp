#include "workloads/sharding.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wt {
namespace {

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

std::int64_t ranks_of(const Linear& linear, Parallelism parallelism) {
  return linear.experts > 0 ? parallelism.ranks_per_expert() : parallelism.tensor;
}

// What `ranks` would cut, or nothing.
std::string cut_in(const Extent& extent, std::int64_t ranks, std::int64_t block) {
  if (extent.split == Split::kNone || ranks == 1) return "";
  const bool is_copied = extent.split == Split::kEvenOrCopied && ranks % extent.count == 0;
  if (extent.count % ranks != 0 && !is_copied)
    return fmt::format("its {} {} do not divide evenly", extent.count, extent.unit);
  const std::int64_t share = share_of(extent, ranks);
  return share % block == 0 ? "" : fmt::format("a rank's {} features cut a {}-wide scale block", share, block);
}

struct Cut {
  const Linear* linear;
  std::string what;
};

std::optional<Cut> first_cut(const std::vector<Weight>& weights, Parallelism parallelism) {
  for (const auto& [linear, fp8] : weights) {
    const std::int64_t ranks = ranks_of(linear, parallelism);
    std::string what = cut_in(linear.input, ranks, fp8 != nullptr ? fp8->block_k : 1);
    for (const Extent& output : linear.outputs) {
      if (what.empty()) what = cut_in(output, ranks, fp8 != nullptr ? fp8->block_n : 1);
    }
    if (!what.empty()) return Cut{&linear, what};
  }
  return std::nullopt;
}

}  // namespace

std::int64_t share_of(const Extent& extent, std::int64_t ranks) {
  return extent.width * (extent.split == Split::kNone ? extent.count : ceil_div(extent.count, ranks));
}

void check_sharding(const std::vector<Weight>& weights, Parallelism parallelism) {
  const auto [tensor, expert] = parallelism;
  std::int64_t experts = 0;
  for (const Weight& weight : weights) experts = std::max(experts, weight.linear.experts);
  if (expert > 1 && expert > experts) reject("--ep {} is more than the model's {} routed experts", expert, experts);
  if (!parallelism.is_valid()) reject("--ep {} must divide --tp {} or be a multiple of it", expert, tensor);

  const auto cut = first_cut(weights, parallelism);
  if (!cut) return;
  std::vector<std::int64_t> sizes;
  for (Parallelism other{1, expert}; other.tensor <= kMaxRanks; ++other.tensor) {
    if (other.is_valid() && !first_cut(weights, other)) sizes.push_back(other.tensor);
  }
  const bool whole_experts_fit = tensor <= experts && !first_cut(weights, {tensor, tensor});
  reject("--tp {} does not fit {}: {}; sizes that work: {}{}", tensor, cut->linear->name, cut->what,
         fmt::format("{}", fmt::join(sizes, ", ")),
         whole_experts_fit ? fmt::format(", or {0} with --ep {0}", tensor) : "");
}

RankWork rank_work(const Linear& linear, Parallelism parallelism, std::int64_t tokens) {
  const std::int64_t ranks = ranks_of(linear, parallelism);
  RankWork work{.m = tokens, .n = 0, .k = share_of(linear.input, ranks)};
  for (const Extent& output : linear.outputs) work.n += share_of(output, ranks);
  if (linear.experts > 0) {
    work.m = ceil_div(tokens * parallelism.replicas() * linear.experts_per_token, parallelism.expert);
    work.groups = ceil_div(linear.experts, parallelism.expert);
  }
  return work;
}

}  // namespace wt
