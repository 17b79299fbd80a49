#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/csv.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/fuzz.hpp"
#include "workloads/model.hpp"

namespace wt::test {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* kLlama = "examples/models/llama-3-70b.json";

// A small model with two layers, and `changes` to its config.
std::string config(const std::string& changes) {
  Json base = parse_json(R"({"model_type": "llama", "torch_dtype": "bfloat16", "num_hidden_layers": 2,
      "hidden_size": 1024, "intermediate_size": 3072, "num_attention_heads": 8, "num_key_value_heads": 2,
      "vocab_size": 1000})");
  base.merge_patch(parse_json("{" + changes + "}"));
  return base.dump();
}

const std::string kDeepseek = R"("model_type": "deepseek_v3", "q_lora_rank": 384, "kv_lora_rank": 512,
    "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128, "n_routed_experts": 16, "n_shared_experts": 2,
    "num_experts_per_tok": 4, "moe_intermediate_size": 256, "first_k_dense_replace": 1)";
const std::string kBlockScales = R"("quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]})";

Workload derive(const Model& model, Parallelism parallelism = {}, const std::string& dtype = "") {
  Workload workload;
  workload.keep_only({"gemm", "grouped_gemm"});
  add_model(workload, model, {parallelism, dtype, {16}});
  return workload;
}

Workload derive(const std::string& changes, Parallelism parallelism = {}, const std::string& dtype = "") {
  return derive({ModelConfig(config(changes))}, parallelism, dtype);
}

Lines lines(const Workload& workload) {
  Lines all;
  for (const Shape& shape : workload.shapes()) {
    all.push_back(
        fmt::format("{} x{} {}", join(shape.layers, "+"), shape.calls, brief_text(*shape.operation, shape.problem)));
  }
  return all;
}

std::string text(const Workload& workload) {
  return join(lines(workload), "\n") + "\n" + join(workload.report(), "\n");
}

fs::path public_file(const std::string& name) {
  const fs::path folder = "../shared/data";
  if (!fs::exists(folder)) skip("the public configs are not here");
  return folder / name;
}

std::set<std::string> weight_shapes(const std::string& csv) {
  const CsvTable table = read_csv(csv, {"n", "k"});
  const auto column = [&](const char* name) { return std::ranges::find(table.columns, name) - table.columns.begin(); };
  std::set<std::string> shapes;
  for (const CsvRow& row : table.rows) shapes.insert(row.cells[column("n")] + "x" + row.cells[column("k")]);
  return shapes;
}

TEST_CASE("model: Llama 3 70B keeps its head in bf16 and copies its KV heads") {
  CHECK(lines(derive(read_model(kLlama), {8}, "fp8")) ==
        Lines{"qkv_proj x80 m=16 n=1280 k=8192 dtype=fp8", "o_proj x80 m=16 n=8192 k=1024 dtype=fp8",
              "gate_up_proj x80 m=16 n=7168 k=8192 dtype=fp8", "down_proj x80 m=16 n=8192 k=3584 dtype=fp8",
              "lm_head x1 m=16 n=16032 k=8192 dtype=bf16"});
  CHECK(lines(derive(read_model(kLlama), {16}))[0] == "qkv_proj x80 m=16 n=768 k=8192 dtype=bf16");
}

TEST_CASE("model: head size and biases and ungated MLPs and the padded vocabulary follow the config") {
  CHECK_THAT(text(derive(R"("head_dim": 256)", {2})),
             has("qkv_proj x2 m=16 n=1536 k=1024") && has("lm_head x1 m=16 n=512"));
  CHECK_THAT(text(derive(R"("num_key_value_heads": null)")), has("qkv_proj x2 m=16 n=3072"));
  CHECK_THAT(text(derive(R"("model_type": "qwen2")")), has("qkv_proj x2 m=16 n=1536 k=1024 dtype=bf16 bias=true"));
  CHECK_THAT(text(derive(R"("model_type": "nemotron")")), has("\nup_proj x2 m=16 n=3072 k=1024"));
  CHECK_THAT(text(derive(R"("torch_dtype": "float16")", {}, "fp8")), has("dtype=fp8 out=fp16"));
  CHECK_THAT(text(derive(R"("torch_dtype": "float32")")), has("serves as bf16"));
}

TEST_CASE("model: latent attention and routed and shared experts") {
  const Workload workload = derive(kDeepseek + "," + kBlockScales, {2});
  CHECK(lines(workload) == Lines{"fused_qkv_a_proj x2 m=16 n=960 k=1024 dtype=fp8 scales=block",
                                 "q_b_proj x2 m=16 n=768 k=384 dtype=fp8 scales=block",
                                 "kv_b_proj+o_proj x4 m=16 n=1024 k=512 dtype=fp8 scales=block",
                                 "gate_up_proj x1 m=16 n=3072 k=1024 dtype=fp8 scales=block",
                                 "down_proj x1 m=16 n=1024 k=1536 dtype=fp8 scales=block",
                                 "router x1 m=16 n=16 k=1024 dtype=bf16",
                                 "experts.gate_up_proj x1 m=64 groups=16 n=256 k=1024 dtype=fp8 scales=block",
                                 "experts.down_proj x1 m=64 groups=16 n=1024 k=128 dtype=fp8 scales=block",
                                 "shared_experts.gate_up_proj x1 m=16 n=512 k=1024 dtype=fp8 scales=block",
                                 "shared_experts.down_proj x1 m=16 n=1024 k=256 dtype=fp8 scales=block",
                                 "lm_head x1 m=16 n=512 k=1024 dtype=bf16"});
  CHECK_THAT(text(workload), !has("scale blocks"));
  CHECK_THAT(text(derive(replaced(kBlockScales, "128]", "64]"))), has("scale blocks are 1 x 128"));
  CHECK_THAT(text(derive(kDeepseek, {2, 2})), has("experts.gate_up_proj x1 m=32 groups=8 n=512"));
  CHECK_THAT(text(derive(kDeepseek, {2, 16})), has("experts.gate_up_proj x1 m=32 groups=1 n=512"));
}

TEST_CASE("model: quantization and routing and attention go with the products") {
  const auto all = [](const std::string& changes, const Deployment& deployment, const Settings& overrides = {}) {
    Workload workload(overrides);
    add_model(workload, {ModelConfig(config(changes))}, deployment);
    workload.check_overrides();
    return text(workload);
  };
  CHECK_THAT(all(kDeepseek + "," + kBlockScales, {{2, 4}, "", {16}}),
             has("experts.down_proj x1 m=32 k=256 dtype=bf16 scales=block") &&
                 has("experts x1 tokens=32 topk=4 experts=16") && has("experts x1 tokens=32 hidden=1024 topk=4") &&
                 has("attn: no operation does latent attention"));
  CHECK_THAT(all("", {{4}, "", {16}, {100, 1 << 20}}, {{"page_size", "64"}}),
             has("attn x2 batch=16 seq=100 heads=2 kv_heads=1 page_size=64 dtype") && has("paged=true") &&
                 has("KV cache would pass 4 GiB") && !has("scales"));
  CHECK_THAT(all(R"("head_dim": 96)", {}), has("Skipped: attn: dim of decode_attention must be one of"));
  CHECK_THAT(all(R"("sliding_window": 64)", {}), has("Covered in part: attn: "));
  CHECK_THAT(all(R"("sliding_window": 64, "use_sliding_window": false)", {}), !has("Covered in part"));

  CHECK_THAT(all("", {{}, "fp8", {16}, {100}, false, true}, {{"fast_accumulate", "true,false"}, {"scales", "row"}}),
             has("gate_up_proj x2 m=16 n=3072 k=1024 dtype=fp8 scales=row activation=swiglu\n") &&
                 has("down_proj x2 m=16 n=1024 k=3072 dtype=fp8 scales=row fast_accumulate=true\n") &&
                 has("down_proj x2 m=16 k=3072 dtype=bf16 scales=row\n") &&
                 has("lm_head x1 m=16 n=1024 k=1024 dtype=bf16\n") && !has("n=6144"));
}

TEST_CASE("model: a list of several operations reads back") {
  const Sandbox box;
  box.write("config.json", config(R"("model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2)"));
  const std::string listed =
      box.run("warptune shapes --model . --dtype fp8 --m 1,64 | rev | cut -d, -f2- | rev | tee a.csv").out;
  for (const char* name :
       {"gemm", "grouped_gemm", "quantize_fp8", "moe_sort", "moe_scatter", "moe_combine", "decode_attention"})
    CHECK_THAT(listed, has(fmt::format("\n{},", name)));
  box.write("b.csv", replaced(listed, ",128,true,", ",128.0,TRUE,"));
  CHECK(box.run("warptune shapes --shapes b.csv").out == listed);
}

TEST_CASE("model: a nested language model is read and its vision tower is reported") {
  const ModelConfig nested(
      R"({"model_type": "llava", "vision_config": {}, "limit": [-Infinity, NaN], "text_config": )" + config("") + "}");
  CHECK(lines(derive({nested})) == lines(derive("")));
  CHECK_THAT(text(derive({nested})), has("Skipped: vision_config"));
}

TEST_CASE("model: each way to declare FP8 leaves out its excluded layers") {
  const std::string pattern = GENERATE("model.layers.0.mlp", "*layers.0.mlp*", R"(re:.*\\.0\\.mlp\\.\\w+$)",
                                       "model.language_model.layers.0.mlp");
  const Workload workload =
      derive(R"("quantization_config": {"quant_method": "compressed-tensors", "ignore": [")" + pattern +
             R"("], "config_groups": {"group_0": {"targets": ["Linear"],
      "weights": {"type": "float", "num_bits": 8, "strategy": "channel"},
      "input_activations": {"type": "float", "num_bits": 8, "strategy": "token"}}}})");
  CHECK_THAT(text(workload), has("down_proj x1 m=16 n=1024 k=3072 dtype=bf16") &&
                                 has("down_proj x1 m=16 n=1024 k=3072 dtype=fp8 scales=row"));
}

TEST_CASE("model: a sidecar declares FP8 and --dtype overrules it") {
  const Sandbox box;
  box.write("config.json", config(""));
  box.write("hf_quant_config.json", R"({"quantization": {"quant_algo": "FP8", "exclude_modules": ["lm_head"]}})");
  const Run run = box.run("warptune shapes --model . --m 3 constant_weights=true");
  CHECK_THAT(run.out, has("op,m,n,k,dtype,") && has("gemm,3,1536,1024,fp8,"));
  CHECK(run.err.empty());
  const Json shape = box.run("warptune shapes --model . --dtype float16 constant_weights=true --json").json()[0];
  CHECK(shape["problem"]["dtype"] == "fp16");
  CHECK(shape["problem"]["constant_weights"] == true);
  CHECK(shape["calls"] == 2);
}

TEST_CASE("model: what cannot be derived gets one line that names the cause") {
  const Sandbox box;
  const std::vector<std::array<std::string, 3>> cases{
      {"", "--tp 3", "qkv_proj: its 8 attention heads do not divide evenly; sizes that work: 1, 2, 4, 8\n"},
      {R"("num_attention_heads": 12, "head_dim": 64, "num_key_value_heads": 4)", "--tp 6", "4 KV heads"},
      {kDeepseek + "," + kBlockScales, "--tp 4",
       "experts.gate_up_proj: a rank's 64 features cut a 128-wide scale block; sizes that work: 1, 2, or 4 with --ep "
       "4"},
      {kDeepseek, "--tp 2 --ep 3", "must divide --tp 2"},
      {"", "--ep 2", "0 routed experts"},
      {R"("model_type": "rwkv")", "", "unknown architecture of model_type \"rwkv\""},
      {R"("architectures": ["LlamaForCausalLMEagle3"])", "", "\"LlamaForCausalLMEagle3\""},
      {R"("intermediate_size": null)", "", "intermediate_size is missing"},
      {R"("model_type": "gemma2")", "", "head_dim is missing"},
      {R"("hidden_size": "1024")", "", "hidden_size must be a whole number"},
      {R"("num_hidden_layers": 100000)", "", "from 1 to 512"},
      {R"("quantization_config": {"quant_method": "awq"})", "", "\"awq\""},
      {R"("quantization_config": {"quant_method": "fp8", "ignore": ["re:("]})", "", "no regular expression"},
      {"", "--dtype int4", "bf16, fp16 or fp8"},
      {"", "--m 1,000", "--m takes"},
      {"", "m=1", "with --m"},
      {"", "constant=true", "no option \"constant\""},
      {"", "bias=maybe", "\"maybe\""},
      {"", "fast_accumulate=true", "suits none of the problems: fast_accumulate is only for fp8"},
      {"", "activation=relu", "must be none or swiglu"},
      {"", "--ops conv", "no operation \"conv\""},
      {"", "--seq 0", "--seq takes"},
      {"", "--shapes x.csv", "not both"},
  };
  for (const auto& [changes, words, cause] : cases) {
    box.write("config.json", config(changes));
    const Run run = box.shell("warptune shapes --model config.json " + words);
    INFO(changes << words);
    CHECK(run.status == 1);
    CHECK(run.out.empty());
    CHECK_THAT(run.err, has(cause));
    CHECK(std::ranges::count(run.err, '\n') == 1);
  }
}

TEST_CASE("model: tune takes a model with no GPU") {
  const Sandbox box;
  box.write("config.json", read_file(kLlama, 1 << 20));
  CHECK(box.run("warptune tune --model config.json --tp 8 --dtype fp8 --m 16 --gpu h100 --json").json().size() == 9);
}

TEST_CASE("model: the shapes that aiter tunes for Llama 3 70B and DeepSeek V3 are all derived") {
  const Sandbox box;
  const auto check = [&](const std::string& model, const Lines& flags, const std::string& list, std::size_t pairs) {
    box.write("config.json", read_file(public_file("models/" + model), 1 << 20));
    std::set<std::string> derived;
    for (const auto& words : flags)
      derived.merge(weight_shapes(box.run("warptune shapes --model . --ops gemm " + words).out));
    const auto wanted = weight_shapes(read_file(public_file("shapes/" + list), 1 << 20));
    CHECK(wanted.size() == pairs);
    CHECK(std::ranges::includes(derived, wanted));
  };
  check("Llama-3-70B.json", {"--tp 1", "--tp 4", "--tp 8"}, "aiter_llama70B_untuned_gemm.csv", 12);
  check("DeepSeek-V3.json", {"--tp 8"}, "aiter_a8w8_blockscale_untuned_gemm_ds_v3.csv", 6);
}

TEST_CASE("model: published configs") {
  const auto published = [](const std::string& name, Parallelism parallelism) {
    return text(derive(read_model(public_file("models/" + name + ".json")), parallelism));
  };
  CHECK(published("Llama-3-70B", {8}) == text(derive(read_model(kLlama), {8})));
  CHECK(published("Llama-3.1-70B-FP8-modelopt", {8}) == text(derive(read_model(kLlama), {8}, "fp8")));
  CHECK_THAT(published("Gemma-2-9B", {1}), has("qkv_proj x42 m=16 n=8192 k=3584"));
  CHECK_THAT(published("Mixtral-8x7B", {2}), has("experts.gate_up_proj x32 m=32 groups=8 n=14336 k=4096"));
  CHECK_THAT(published("Nemotron-H-56B", {1}), has("in_proj x54 m=16 n=37120") && has("\nup_proj x54 m=16 n=32768"));
  CHECK_THAT(published("Qwen3-VL-30B-A3B", {8}), has("qkv_proj x48 m=16 n=768 k=2048"));
  CHECK_THAT(published("Qwen3-30B-A3B-FP8", {4, 4}), has("n=1536 k=2048 dtype=fp8") && has("n=128 k=2048 dtype=bf16"));
  CHECK_THROWS_WITH(published("Qwen3-30B-A3B-FP8", {4}), has("128-wide scale block"));
  CHECK_THROWS_WITH(published("LLaVA-1.5-7B", {1}), has("text_config.hidden_size is missing"));
}

TEST_CASE("model: fuzz") {
  const std::string changes = GENERATE(
      kDeepseek + "," + kBlockScales,
      std::string(R"("model_type": "nemotron_h", "hybrid_override_pattern": "M*", "head_dim": 64, "mamba_num_heads": 8,
          "mamba_head_dim": 64, "n_groups": 2, "ssm_state_size": 16,
          "quantization_config": {"quant_algo": "FP8", "ignore": ["re:(.*)*[a-z]{2}\\.q_proj$", "*head"]})"));
  fuzz(config(changes), 4000, [](const std::string& mutated) { derive({ModelConfig(mutated)}, {2}); });
}

}  // namespace
}  // namespace wt::test
