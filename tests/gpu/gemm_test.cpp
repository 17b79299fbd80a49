#include <random>

#include "base/error.hpp"
#include "tests/support/trials.hpp"

namespace wt::test {
namespace {

OperationPtr with_inputs(const std::string& distribution) {
  const OperationPtr x = edited(gemm(), "op.toml", "x = { dtype", "x = { uniform = " + distribution + ", dtype");
  return edited(*x, "op.toml", "w = { dtype", "w = { uniform = " + distribution + ", dtype");
}

TEST_CASE("gemm is right on empty and odd sizes", "[gpu]") {
  Rig rig(89);
  std::vector<Trial> trials;
  for (const char* options : {"dtype=fp8", "dtype=bf16 bias=true", "dtype=fp16 w_layout=kn out=fp32"}) {
    for (const char* sizes : {"m=5 n=70 k=0", "m=0 n=64 k=64", "m=3 n=0 k=64", "m=1 n=1 k=1", "m=7 n=9 k=3",
                              "m=83 n=131 k=133", "m=3 n=50257 k=144", "m=200 n=576 k=3696"}) {
      trials.push_back({fmt::format("{} {}", sizes, options)});
    }
  }
  check_trials(rig, gemm(), trials, 2);
}

TEST_CASE("gemm is right on random sizes and options and placements", "[gpu]") {
  Rig rig(89);
  std::mt19937 random(2);
  const auto pick = [&](std::initializer_list<const char*> words) { return words.begin()[random() % words.size()]; };
  std::vector<Trial> trials;
  for (int i = 0; i < 36; ++i) {
    const std::string dtype = pick({"fp8", "bf16", "fp16"});
    const bool is_aligned = i % 4 != 0;
    trials.push_back(
        {fmt::format("m={} n={} k={} dtype={} out={} bias={} constant_weights={} w_layout={}",
                     1 + random() % (i % 2 ? 20 : 150), 1 + random() % 700, (1 + random() % 200) * 16, dtype,
                     pick({"bf16", "fp16", "fp32"}), pick({"true", "false"}), pick({"true", "false"}),
                     dtype != "fp8" && i % 3 == 0 ? "kn" : "nk"),
         {.offset = is_aligned ? 0 : 1, .row_padding = is_aligned ? i % 3 * 16 : i % 3, .rotates = false}});
  }
  CHECK(check_trials(rig, gemm(), trials, 3) >= 108);
}

TEST_CASE("gemm is accurate at the full FP8 range and with products of one sign", "[gpu]") {
  Rig rig(89);
  check_trials(rig, *with_inputs("[-448.0, 448.0]"),
               {{"m=16 n=256 k=8192 dtype=fp8"}, {"m=16 n=256 k=8192 dtype=fp8 out=fp32"}}, 6);
  check_trials(rig, *with_inputs("[0.0, 4.0]"),
               {{"m=16 n=256 k=28672 dtype=fp8 out=fp32"}, {"m=16 n=256 k=28672 dtype=bf16 out=fp32"}}, 6);
}

TEST_CASE("gemm is right on tensors past two billion elements", "[gpu]") {
  Rig rig(89);
  if (rig.gpu().sms < 100) skip("needs 50 GB of GPU memory");
  check_trials(
      rig, gemm(),
      {{"m=2 n=448000 k=7168 dtype=fp8"}, {"m=448000 n=3 k=7168 dtype=fp8"}, {"m=33000 n=66000 k=16 dtype=fp8"}}, 1);
}

TEST_CASE("the tolerance rejects one dropped block of K and one spoiled element", "[gpu]") {
  Rig rig(89);
  const std::string problem = std::string("m=1 n=1280 k=28672 dtype=") + GENERATE("fp8", "bf16");
  const auto bench = rig.bench(gemm(), problem);
  Values values = bench->call(0);
  const Config config = parse_config(gemm(), "general", "", &values);
  CHECK(bench->verify(rig.launcher(gemm(), config, values)).empty());

  const auto dropped = edited(gemm(), "general.cu", "if (step >= 0)", "if (step >= 0 && step != 7)");
  CHECK_THAT(bench->verify(rig.launcher(*dropped, config, values)), has("are wrong"));
  const auto spoiled =
      edited(gemm(), "general.cu", "  let_next_kernel_start();", "if (thread_index() == 0) sums[0][0].x += 30;");
  CHECK_THAT(bench->verify(rig.launcher(*spoiled, config, values)), has("1 of 1280 elements"));
}

}  // namespace
}  // namespace wt::test
