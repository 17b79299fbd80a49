#include "workloads/layer_calls.hpp"

#include "base/error.hpp"

namespace wt {
namespace {

// A rank holds such a cache for each layer, so a larger one belongs to no step that a GPU can decode.
constexpr double kMaxLayerCacheGib = 4;

struct Layer {
  Workload& workload;
  const Weight& weight;
  const Deployment& deployment;
  const std::string& dtype;

  void add_quantization(const RankWork& work) const {
    const Caller caller{weight.linear.name};
    workload.add("quantize_fp8", {{"m", work.m}, {"k", work.k}},
                 {{"dtype", dtype}, {"scales", name_of(weight.fp8->scales)}}, caller);
  }

  void add_product(const RankWork& work, bool fuses_swiglu) const {
    const auto& [linear, fp8] = weight;
    GemmCall call{.m = work.m,
                  .n = fuses_swiglu ? work.n / 2 : work.n,
                  .k = work.k,
                  .groups = work.groups,
                  .dtype = fp8 != nullptr                         ? "fp8"
                           : linear.precision == Precision::kFp32 ? "fp32"
                                                                  : dtype,
                  .out = dtype,
                  .scales = fp8 != nullptr ? fp8->scales : Scales::kTensor,
                  .bias = linear.bias,
                  .activation = fuses_swiglu ? "swiglu" : "none"};
    const Caller caller{linear.name};
    if (!add_gemm(workload, call, caller)) return;
    if (linear.gap != nullptr) workload.note_gap(linear.gap, caller);
    if (call.scales == Scales::kBlock && (fp8->block_n != kScaleBlock || fp8->block_k != kScaleBlock))
      workload.note_gap(kOtherBlocks, caller);
  }

  void add_routing(std::int64_t own_tokens) const {
    const Linear& router = weight.linear;
    const std::int64_t tokens = own_tokens * deployment.parallelism.replicas();
    const std::int64_t topk = router.experts_per_token;
    const Caller caller{"experts"};
    workload.add("moe_sort", {{"tokens", tokens}, {"topk", topk}, {"experts", router.outputs[0].count}}, {}, caller);
    for (const char* name : {"moe_scatter", "moe_combine"})
      workload.add(name, {{"tokens", tokens}, {"topk", topk}, {"hidden", router.input.count}}, {{"dtype", dtype}},
                   caller);
  }

  void add_attention(std::int64_t batch, std::int64_t seq) const {
    if (!workload.wants("decode_attention")) return;
    const Caller caller{"attn"};
    const Linear& qkv = weight.linear;
    if (qkv.role == Role::kLatentKv) return workload.skip("no operation does latent attention", caller);
    const std::int64_t dim = qkv.outputs[0].width;
    const std::int64_t heads = share_of(qkv.outputs[0], deployment.parallelism.tensor) / dim;
    const std::int64_t kv_heads = share_of(qkv.outputs[1], deployment.parallelism.tensor) / dim;
    if (static_cast<double>(batch * seq) * static_cast<double>(kv_heads * dim) * 4 > kMaxLayerCacheGib * (1 << 30)) {
      return workload.skip(fmt::format("the steps in which one layer's KV cache would pass {} GiB", kMaxLayerCacheGib),
                           caller);
    }
    const bool is_added =
        workload.add("decode_attention", {{"batch", batch}, {"seq", seq}, {"heads", heads}, {"kv_heads", kv_heads}},
                     {{"dtype", dtype}, {"dim", std::to_string(dim)}, {"paged", "true"}}, caller);
    if (is_added && qkv.attention_gap != nullptr) workload.note_gap(qkv.attention_gap, caller);
  }
};

}  // namespace

void add_layer_calls(Workload& workload, const Weight& weight, const Deployment& deployment, const std::string& dtype) {
  const Layer layer{workload, weight, deployment, dtype};
  const Role role = weight.linear.role;
  for (const std::int64_t tokens : deployment.tokens) {
    const RankWork work = rank_work(weight.linear, deployment.parallelism, tokens);
    if (role != Role::kGateUp || deployment.plain_gate_up) layer.add_product(work, false);
    if (role == Role::kGateUp && deployment.swiglu_gate_up) layer.add_product(work, true);
    if (weight.fp8 != nullptr) layer.add_quantization(work);
    if (role == Role::kRouter) layer.add_routing(tokens);
    if (role != Role::kQkv && role != Role::kLatentKv) continue;
    for (const std::int64_t seq : deployment.lengths) layer.add_attention(tokens, seq);
  }
}

}  // namespace wt
