#include <random>

#include "base/error.hpp"
#include "kernels/config_pattern.hpp"
#include "tests/support/trials.hpp"

namespace wt::test {
namespace {

// The tolerance follows the caller's option here, so it would not widen if the kernels stopped promoting their sums.
OperationPtr with_inputs(const std::string& distribution) {
  const OperationPtr strict = edited(gemm(), "tolerance.cuh", "!promotes", "fast_accumulate");
  const OperationPtr x = edited(*strict, "op.toml", "x = { dtype", "x = { uniform = " + distribution + ", dtype");
  return edited(*x, "op.toml", "w = { dtype", "w = { uniform = " + distribution + ", dtype");
}

TEST_CASE("gemm is right on empty and odd sizes", "[gpu]") {
  Rig rig(89);
  std::vector<Trial> trials;
  for (const char* options : {"dtype=fp8 scales=block", "dtype=bf16 bias=true", "dtype=fp16 w_layout=kn out=fp32"}) {
    for (const char* sizes : {"m=5 n=70 k=0", "m=0 n=64 k=64", "m=3 n=0 k=64", "m=1 n=1 k=1", "m=7 n=9 k=3",
                              "m=83 n=131 k=133", "m=3 n=50257 k=144", "m=200 n=576 k=3696"}) {
      trials.push_back({fmt::format("{} {}", sizes, options)});
    }
  }
  check_trials(rig, gemm(), trials, 2);
}

OperationPtr with_offsets(const std::string& offsets) {
  return edited(*load_operation("grouped_gemm"), "reference.cu", "args.offsets(args.groups) = args.m;",
                "int g = 0; const int fixed[] = {" + offsets + "}; for (int o : fixed) args.offsets(g++) = o;");
}

void check_configs(Rig& rig, const Operation& operation, const std::string& problem, const std::string& patterns,
                   const AfterTrial& after = {}) {
  const auto bench = rig.bench(operation, problem);
  const Values call = bench->call(0);
  for (const ConfigPattern& pattern : parse_config_patterns(operation, patterns)) {
    for (const Config& config : expand(operation, pattern, call)) {
      INFO(config_text(operation, config));
      const Launcher launch = rig.launcher(operation, config, call);
      CHECK_THAT(bench->verify(launch), Catch::Equals(""));
      if (after) after(*bench, launch);
    }
  }
}

std::string random_options(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<const char*> words) { return words.begin()[random() % words.size()]; };
  const auto flag = [&] { return pick({"false", "false", "true"}); };
  std::string options = random() % 2 ? fmt::format("dtype=fp8 scales={}", pick({"tensor", "row", "block"}))
                                     : fmt::format("dtype={}", pick({"bf16", "fp16"}));
  options += options.starts_with("dtype=fp8") ? fmt::format(" fast_accumulate={}", flag())
                                              : fmt::format(" w_layout={}", pick({"nk", "nk", "kn"}));
  options += fmt::format(" out={}", pick({"bf16", "fp16", "fp32"}));
  options += fmt::format(" activation={}", pick({"none", "none", "relu", "gelu", "gelu_tanh", "swiglu", "swiglu"}));
  for (const char* name : {"bias", "residual", "constant_weights"}) options += fmt::format(" {}={}", name, flag());
  return options;
}

std::vector<Trial> random_trials(int count, bool grouped) {
  std::mt19937 random(grouped ? 3 : 2);
  std::vector<Trial> trials;
  for (int i = 0; i < count; ++i) {
    const bool is_aligned = i % 5 != 0;
    const auto m = 1 + random() % std::array{20, 150, 2500}[i % 3];
    const auto n = i % 4 == 0 ? 1 + random() % 700 : (1 + random() % 40) * 64;
    const auto k = (1 + random() % 120) * 16;
    const std::string groups = grouped ? fmt::format("groups={}", 1 + random() % 70) : "";
    trials.push_back(
        {fmt::format("m={} n={} k={} {} {}", m, n, k, groups, random_options(random)),
         {.offset = is_aligned ? 0 : 1, .row_padding = is_aligned ? i % 7 * 16 : i % 3, .rotates = false}});
  }
  return trials;
}

std::size_t slot_of(const std::string& argument) {
  const auto& arguments = gemm().arguments;
  return slot::argument(std::ranges::find(arguments, argument, &Argument::name) - arguments.begin());
}

// The first rows of random inputs do not depend on M.
AfterTrial same_first_bytes(Rig& rig, std::size_t count) {
  return [&rig, count, first = std::make_shared<std::string>()](Workbench& bench, const Launcher& /*launch*/) {
    std::string bytes(count, 0);
    WT_CUDA(cuMemcpyDtoHAsync(bytes.data(), bench.call(0)[slot_of("y")], count, rig.stream()));
    WT_CUDA(cuStreamSynchronize(rig.stream()));
    if (first->empty()) *first = bytes;
    CHECK((bytes == *first));
  };
}

TEST_CASE("gemm is right on random sizes and options and placements", "[gpu]") {
  Rig rig(89);
  CHECK(check_trials(rig, gemm(), random_trials(40, false), 2) >= 80);
}

TEST_CASE("gemm leaves the padding after a row that ends between two 16-byte chunks", "[gpu]") {
  Rig rig(89);
  check_trials(rig, gemm(), {{"m=1 n=1001 k=256"}, {"m=200 n=252 k=252", {.row_padding = 4, .rotates = false}}}, 2);
}

TEST_CASE("gemm is right over many waves of tiles", "[gpu]") {
  Rig rig(89);
  check_trials(rig, gemm(),
               {{"m=3001 n=9000 k=200"},
                {"m=2500 n=7001 k=1296 dtype=fp8 scales=block"},
                {"m=2100 n=5000 k=400 dtype=fp8 scales=row fast_accumulate=true activation=swiglu bias=true"}},
               6);
}

// Each height has a loop of its own. With a column of tiles for every SM, there is one row of them, or two.
TEST_CASE("gemm is right with swapped tiles of every height", "[gpu]") {
  Rig rig(90);
  const auto [options, config] = GENERATE(table<const char*, const char*>({
      {"dtype=bf16 bias=true residual=true", "tile_m=256 tile_n=128"},
      {"dtype=fp16 w_layout=kn", "tile_m=192 tile_n=128 pingpong=1 cluster_m=2"},
      {"dtype=fp8 scales=row activation=swiglu", "tile_m=128 tile_n=128 cluster_n=2"},
      {"dtype=fp8", "tile_m=208 tile_n=128"},
  }));
  for (int m = 61; m < 400; m += 7) {
    check_configs(rig, gemm(), fmt::format("m={} n=16840 k=784 {}", m, options),
                  fmt::format("persistent swapped=1 {}", config));
  }
  check_configs(rig, *load_operation("grouped_gemm"), fmt::format("m=9000 groups=60 n=200 k=784 {}", options),
                fmt::format("persistent swapped=1 {}", config));
}

TEST_CASE("a swapped tile that lies past both edges of y stays within its stage", "[gpu]") {
  Rig rig(90);
  check_configs(rig, gemm(), "m=32 n=384 k=1264 dtype=fp8",
                "persistent swapped=1 tile_m=64 cluster_m=4 cluster_n=2 stages=4,5,7");
}

TEST_CASE("the residual may be y itself", "[gpu]") {
  Rig rig(89);
  check_trials(rig, gemm(), {{"m=83 n=200 k=512 residual=true"}, {"m=333 n=520 k=512 residual=true"}}, 4,
               [&](Workbench& bench, const Launcher& launch) {
                 const std::string complaint = bench.verify([&](Values call, CUstream stream) {
                   WT_CUDA(cuMemcpyDtoDAsync(call[slot_of("y")], call[slot_of("residual")],
                                             call[slot::dimension(0)] * call[slot::dimension(1)] * 2, stream));
                   call[slot_of("residual")] = call[slot_of("y")];
                   launch(call, stream);
                 });
                 if (!complaint.empty()) FAIL_CHECK(complaint);
               });
}

TEST_CASE("under batch_invariant a row has the same bits for every M and config", "[gpu]") {
  Rig rig(89);
  const std::string options = GENERATE("dtype=bf16 activation=gelu residual=true", "dtype=fp16 w_layout=kn",
                                       "dtype=fp8 scales=row bias=true activation=swiglu", "dtype=fp8 scales=block",
                                       "dtype=fp8 fast_accumulate=true residual=true");
  std::vector<Trial> trials;
  for (const int m : {3, 300}) {
    trials.push_back({fmt::format("m={} n=384 k=3696 out=fp32 batch_invariant=true {}", m, options)});
  }
  check_trials(rig, gemm(), trials, 2, same_first_bytes(rig, 3UL * 384 * 4));
}

TEST_CASE("under batch_invariant swapped tiles give the same bits", "[gpu]") {
  Rig rig(90);
  const std::string options = GENERATE("dtype=bf16 activation=gelu residual=true", "dtype=fp8 scales=row bias=true");
  check_configs(rig, gemm(), "m=300 n=384 k=3696 batch_invariant=true " + options, "decode; persistent swapped=0,1",
                same_first_bytes(rig, 300UL * 384 * 2));
}

TEST_CASE("grouped_gemm is right on random sizes and options and placements", "[gpu]") {
  Rig rig(89);
  CHECK(check_trials(rig, *load_operation("grouped_gemm"), random_trials(20, true), 2) >= 40);
}

TEST_CASE("grouped_gemm is right on empty and uneven groups and on offsets out of range", "[gpu]") {
  Rig rig(89);
  const std::string offsets = GENERATE("0, 0, 1, 1, 130", "0, 0, 0, 0, 0", "5, 9, 9, 77, 100", "-9, 3, 4, 900, 1000");
  check_trials(rig, *with_offsets(offsets),
               {{"m=130 groups=4 n=576 k=400 dtype=fp8 scales=block"}, {"m=0 groups=4 n=64 k=64"}}, 2);
}

// All groups have the same weights here, so it does not matter which of them writes a row last.
TEST_CASE("grouped_gemm stays within y when its offsets do not rise", "[gpu]") {
  Rig rig(90);
  const std::string offsets = GENERATE("0, 300, 0, 300, 0, 300", "0, 300, 100, -1, 200, 299");
  check_configs(rig, *edited(*with_offsets(offsets), "op.toml", "w = { shape", "w = { uniform = [0.5, 0.5], shape"),
                "m=300 groups=5 n=200 k=512",
                "persistent tile_n=64 split_k=1,2; persistent swapped=1; decode split_k=2; general");
}

TEST_CASE("gemm is accurate at the full FP8 range and with products of one sign", "[gpu]") {
  Rig rig(89);
  check_trials(rig, *with_inputs("[-448.0, 448.0]"),
               {{"m=16 n=256 k=8192 dtype=fp8"}, {"m=16 n=256 k=8192 dtype=fp8 out=fp32"}}, 6);
  check_trials(rig, *with_inputs("[0.0, 4.0]"),
               {{"m=16 n=256 k=28672 dtype=fp8 out=fp32"},
                {"m=16 n=256 k=28672 dtype=bf16 out=fp32"},
                {"m=16 n=256 k=8192 dtype=fp8 fast_accumulate=true"}},
               6);
}

TEST_CASE("gemm is accurate on long sums of one sign for every split", "[gpu]") {
  Rig rig(90);
  check_configs(rig, *with_inputs("[0.0, 448.0]"), "m=16 n=256 k=28672 dtype=fp8 out=fp32",
                "decode split_k=*; persistent tile_n=64 split_k=*");
}

TEST_CASE("the tolerance rejects one dropped block of K and one spoiled element", "[gpu]") {
  Rig rig(89);
  const std::string problem =
      std::string("m=1 n=1280 k=28672 dtype=") + GENERATE("fp8", "bf16", "fp8 fast_accumulate=true");
  const auto bench = rig.bench(gemm(), problem);
  Values values = bench->call(0);
  const Config config = parse_config(gemm(), "general", "", &values);
  CHECK(bench->verify(rig.launcher(gemm(), config, values)).empty());

  const auto dropped =
      edited(gemm(), "general.cu", "multiplier.multiply_rest", "if (step != 7) multiplier.multiply_rest");
  CHECK_THAT(bench->verify(rig.launcher(*dropped, config, values)), has("are wrong"));
  const auto spoiled =
      edited(gemm(), "general.cu", "  let_next_kernel_start();", "if (thread_index() == 0) sums[0][0][0].x += 300;");
  CHECK_THAT(bench->verify(rig.launcher(*spoiled, config, values)), has("1 of 1280 elements"));
}

}  // namespace
}  // namespace wt::test
