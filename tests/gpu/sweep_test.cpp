#include "tests/support/trials.hpp"

namespace wt::test {
namespace {

Run sweep(const std::string& arguments) {
  const std::string root = fs::current_path();
  return Sandbox().shell_with_gpu("cache=$PWD/cache.db; cd '" + root +
                                  "' && scripts/sweep.py --worker \"$(which sweep_worker)\" --cache $cache " +
                                  arguments);
}

void require_sanitizer() {
  require_gpu(90);
  if (Sandbox().shell("which compute-sanitizer").status != 0) skip("needs compute-sanitizer");
}

TEST_CASE("sweep: a sample that times out or never runs is no pass") {
  const Run late = sweep("tests/ops/axpy --compile-for h100 --samples 1 --timeout 0");
  CHECK(late.status == 1);
  CHECK_THAT(late.out, has("FAIL") && has("1 timed out"));
  CHECK(sweep("tests/ops/axpy --compile-for h100 --samples 1 --seconds 0").status == 1);
  CHECK(sweep("tests/ops/axpy --compile-for h100 --samples 1").status == 0);
}

TEST_CASE("sweep: each tool finds its planted flaw and passes the sound kernel", "[gpu]") {
  const auto [tool, flawed, report] = GENERATE(table<std::string, std::string, const char*>({
      {"plain", "starts_early", "behind a late writer"},
      {"memcheck", "reads_past_end", "Invalid __global__ read"},
      {"racecheck", "races", "Race reported"},
      {"synccheck", "syncs_outside_mask", "Barrier error"},
  }));
  require_sanitizer();
  const Run run = sweep("tests/ops/hazards:sound tests/ops/hazards:" + flawed + " --samples 1 --tools " + tool);
  CHECK(run.status == 1);
  CHECK_THAT(run.out, has("failed: " + tool + " tests/ops/hazards " + flawed) && has(report) && has("\npass"));
}

TEST_CASE("sweep: random shapes and configs of every template match their references", "[gpu]") {
  require_gpu(90);
  const Run run = sweep("--samples 6");
  INFO(run.out);
  CHECK(run.status == 0);
  CHECK(std::stoi(run.out.substr(run.out.rfind("plain:") + 6)) >= 5000);
}

TEST_CASE("sweep: the sanitizers find nothing in any template", "[gpu]") {
  require_sanitizer();
  const Run run = sweep("--samples 2 --tools memcheck racecheck synccheck");
  INFO(run.out);
  CHECK(run.status == 0);
}

// The sweep's shapes are too small for these.
TEST_CASE("every operation is right on tensors past two billion elements", "[gpu]") {
  using Trials = std::vector<Trial>;
  const auto [name, trials] = GENERATE(table<const char*, Trials>({
      {"gemm",
       {{"m=2 n=448000 k=7168 dtype=fp8"}, {"m=448000 n=3 k=7168 dtype=fp8"}, {"m=33000 n=66000 k=16 dtype=fp8"}}},
      {"grouped_gemm", {{"m=600 groups=300 n=1024 k=7168 dtype=fp8"}, {"m=448000 groups=5 n=3 k=7168 dtype=fp8"}}},
      {"quantize_fp8",
       {{"m=310000 k=7168 scales=row"},
        {"m=310000 k=7168 scales=block"},
        {"m=2100 k=1000 scales=tensor", {.row_padding = 1 << 20, .rotates = false}}}},
      {"block_mean", {{"batch=2 heads=33 seq=262144 dim=128 block=64"}}},
      {"block_mean_backward", {{"batch=2 heads=33 seq=262144 dim=128 block=64"}}},
      {"topk_mask", {{"rows=2100 n=1000 k=77", {.row_padding = 1 << 20, .rotates = false}}}},
      {"moe_scatter", {{"tokens=56000 topk=8 hidden=7168 out=fp8 scales=token"}}},
      {"moe_combine", {{"tokens=56000 topk=8 hidden=7168"}}},
      {"decode_attention",
       {{"batch=36 seq=100 heads=8 kv_heads=8 capacity=65536"},
        {"batch=36 seq=100 heads=8 kv_heads=8 capacity=65536 paged=true"}}},
      {"sparse_mlp",
       {{"m=2 hidden=8192 neurons=300000 selected=256"}, {"m=2 hidden=8192 neurons=300000 selected=256 half=down"}}},
      {"sparse_qkv_projection", {{"m=2 hidden=32768 heads=200 dim=128 selected=40"}}},
      {"sparse_out_projection", {{"m=2 hidden=70000 heads=256 dim=128 selected=4"}}},
  }));
  Rig rig(89);
  if (available_device_memory() < std::size_t{64} << 30) skip("needs 64 GiB of GPU memory");
  INFO(name);
  check_trials(rig, *load_operation(name), trials, 1);
}

}  // namespace
}  // namespace wt::test
