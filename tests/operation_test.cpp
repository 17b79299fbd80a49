#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "kernels/broken_copy.hpp"
#include "kernels/launch_plan.hpp"
#include "tests/support/fixtures.hpp"

namespace wt::test {
namespace {

Values values_for(const Operation& operation, const std::string& problem) {
  return problem_values(operation, parse_problem(operation, problem), h100());
}

TEST_CASE("a manifest's mistakes give file and line and cause") {
  const OperationPtr axpy = load_operation("tests/ops/axpy");
  const auto with = [&](const char* from, const char* to) { return edited(*axpy, "op.toml", from, to); };
  CHECK_THROWS_WITH(with("12 * n", "12 * size"), has("axpy/op.toml:2: ") && has("unknown name \"size\""));
  CHECK_THROWS_WITH(with("lookup =", "lookpu ="), has("op.toml:5: unknown key \"lookpu\""));
  CHECK_THROWS_WITH(with("\"inout\"", "\"both\""), has("op.toml:10: ") && has("one of in, out, inout"));
  CHECK_THROWS_WITH(with("[256]", "[256"), has("op.toml:1"));
  CHECK_THROWS_WITH(with("[256]", "[}"), has("op.toml:14: "));
  CHECK_THROWS_WITH(with("{ threads =", "{ n ="), has("the name n is taken"));
  CHECK_THROWS_WITH(with("templates.axpy", "templates.other"), has("no file \"other.cu\""));
}

TEST_CASE("the space is exactly the combinations that meet the constraints") {
  const OperationPtr flawed = load_operation("tests/ops/flawed");
  CHECK(enumerate_configs(*flawed, values_for(*flawed, "n=100")).size() == 8 + 1 + 1);

  const OperationPtr row_sum = load_operation("tests/ops/row_sum");
  CHECK(enumerate_configs(*row_sum, values_for(*row_sum, "rows=1 columns=99 used=24")).size() == 2);
  CHECK_THROWS_WITH(enumerate_configs(*row_sum, values_for(*row_sum, "rows=1 columns=99 used=3")),
                    has("used % parts == 0"));
}

TEST_CASE("gemm has a default for every size on every GPU") {
  for (const GpuProfile& profile : gpu_profiles()) {
    for (const Problem& problem :
         parse_problems(gemm(), "m=0,1,33,65,129,100000 n=0,1,1280,50257 k=0,3,16,8192 w_layout=nk,kn")) {
      Values values = problem_values(gemm(), problem, profile.gpu);
      const Config config = default_config(gemm(), values);
      const auto [m, n, k] = std::tie(problem.dimensions[0], problem.dimensions[1], problem.dimensions[2]);
      INFO(profile.name << " " << problem_text(gemm(), problem));
      const std::string& name = template_of(gemm(), config).name;
      if (profile.gpu.arch != 90 || m * n * k == 0) REQUIRE(name == "general");
      if (profile.gpu.arch == 90 && m > 0 && n == 1280 && k == 8192) REQUIRE(name != "general");
    }
  }
}

TEST_CASE("a plan admits the same layouts as its template's requirements") {
  Values values = values_for(gemm(), "m=16 n=64 k=64");
  const Config config = default_config(gemm(), values);
  const LaunchPlan plan(gemm(), template_of(gemm(), config), values);
  int admitted = 0;
  for (const int offset : {0, 2, 8, 16}) {
    for (const int stride : {0, 56, 64, 68, 72}) {
      Values call = values;
      call[slot::argument(1)] += offset;
      call[slot::stride(0, 0)] = stride;
      CHECK(plan.admits(call) == (broken_requirement(gemm(), config, call) == nullptr));
      admitted += plan.admits(call) ? 1 : 0;
    }
  }
  CHECK(admitted == 4);
}

TEST_CASE("swapped SwiGLU tiles need exactly one slab for each plane") {
  const auto is_allowed = [](const char* tiles) {
    Values values = values_for(gemm(), "m=300 n=512 k=512 activation=swiglu");
    const Config config = parse_config(gemm(), "persistent", fmt::format("swapped=1 tile_m=64 {}", tiles), &values);
    return broken_requirement(gemm(), config, values) == nullptr;
  };
  CHECK(is_allowed("tile_n=64 pingpong=1"));
  CHECK(is_allowed("tile_n=128 pingpong=0"));
  CHECK_FALSE(is_allowed("tile_n=64 pingpong=0"));
  CHECK_FALSE(is_allowed("tile_n=128 pingpong=1"));
}

TEST_CASE("a passed definition is the last argument and follows each call") {
  const OperationPtr passing = edited(*load_operation("tests/ops/axpy"), "op.toml",
                                      "parameters =", "pass = ['rest']\ndefine.rest = 'n % threads'\nparameters =");
  Values call = values_for(*passing, "n=100");
  const Template& kernel = template_of(*passing, default_config(*passing, call));
  CHECK_THAT(compile_job(*passing, kernel, call).prelude, has("int threads;\n  int64 rest;\n};"));
  const LaunchPlan plan(*passing, kernel, call);
  for (const int n : {100, 70}) {
    call[slot::dimension(0)] = n;
    LaunchPlan::Arguments arguments;
    plan.pack(call, arguments);
    CHECK(arguments.words[5] == n % 64);  // after a, x, y, n and threads
  }
}

TEST_CASE("a config is not offered for a size whose grid its cluster does not divide") {
  const OperationPtr paired =
      edited(*load_operation("tests/ops/axpy"), "op.toml", "[templates.axpy]",
             "[templates.paired]\nsource = 'axpy.cu'\nkernel = 'axpy'\ngrid = [1, 'n']\nblock = [1]\ncluster = [1, 2]\n"
             "[templates.axpy]");
  Values even = values_for(*paired, "n=6");
  CHECK(broken_requirement(*paired, Config(), even) == nullptr);
  Values odd = values_for(*paired, "n=7");
  const Constraint* broken = broken_requirement(*paired, Config(), odd);
  REQUIRE(broken != nullptr);
  CHECK_THAT(broken->complaint, has("a grid holds whole clusters"));
}

TEST_CASE("a tensor map demands nothing where it is optional or absent and of an axis of extent 1") {
  const OperationPtr shuffle = load_operation("tests/ops/shuffle");
  const auto admits = [&](const std::string& problem, std::size_t slot, int change) {
    Values call = values_for(*shuffle, "batch=1 width=32 " + problem);
    call[slot] += change;
    const bool admitted = LaunchPlan(*shuffle, shuffle->templates[0], call).admits(call);
    CHECK(admitted == (broken_requirement(*shuffle, Config(), call) == nullptr));
    return admitted;
  };
  CHECK(admits("rows=3 add=true", slot::argument(0), 4));
  CHECK(admits("rows=3 add=false", slot::argument(1), 4));
  CHECK_FALSE(admits("rows=3 add=true", slot::argument(1), 4));
  CHECK(admits("rows=3 heads=1 add=true", slot::stride(1, 0), 1));
  CHECK_FALSE(admits("rows=3 heads=2 add=true", slot::stride(1, 0), 1));
  CHECK(admits("rows=1 heads=2 add=true", slot::stride(1, 1), -31));

  Values call = values_for(*shuffle, "batch=1 rows=3 width=32");
  const TensorMapPlan optional(*shuffle, shuffle->templates[0].tensor_maps[0], call);
  CHECK(optional.is_usable(call));
  CHECK_FALSE(optional.is_usable(values_for(*shuffle, "batch=1 rows=0 width=32")));
  call[slot::argument(0)] += 4;
  CHECK_FALSE(optional.is_usable(call));
}

TEST_CASE("a fingerprint covers how the inputs are made") {
  const auto print = [](const Operation& operation) {
    return fingerprint(operation, Config(), values_for(operation, "batch=1 rows=3 width=32"));
  };
  const OperationPtr shuffle = load_operation("tests/ops/shuffle");
  CHECK(print(*edited(*shuffle, "op.toml", "block = [64]", "block = [128]")) != print(*shuffle));
  CHECK(print(*edited(*shuffle, "reference.cu", "permutation(1", "permutation(2")) != print(*shuffle));
}

TEST_CASE("a fingerprint changes with what can change a measurement and with nothing else") {
  const auto print = [](const Operation& operation, const char* config = "") {
    const Values values = values_for(operation, "m=16 n=4096 k=4096");
    return fingerprint(operation, parse_config(operation, "decode", config, &values), values);
  };
  const std::string original = print(gemm());
  CHECK(print(*edited(gemm(), "general.cu", "// GEMM", "//")) == original);
  CHECK(print(*edited(gemm(), "op.toml", "[16, 32, 40,", "[16, 24, 32, 40,")) == original);
  CHECK(print(*edited(gemm(), "common/pipeline.cuh", "// A ring", "//")) != original);
  CHECK(print(*edited(gemm(), "tolerance.cuh", "0x1p-16", "0x1p-17")) != original);
  CHECK(print(*edited(gemm(), "op.toml", "dependent_launch = true", "dependent_launch = false")) != original);
  CHECK(print(*edited(gemm(), "op.toml", "ceil_div(n, 64)", "ceil_div(n, 32)")) != original);
  CHECK(print(*edited(gemm(), "op.toml", "access = \"out\"", "access = \"inout\"")) != original);
  CHECK(print(gemm(), "stages=2") != original);
}

TEST_CASE("a hinted copy that ptxas would turn into an illegal instruction loses its hint") {
  const int arch = GENERATE(80, 90, 120);
  SourceFiles files = builtin_sources("decode_attention");
  files["copy.cu"] = R"(#include "common/streaming_copy.cuh"
      extern "C" __global__ void copy(const uint4* from, int steps) {
        _Pragma("unroll 1") for (int step = 0; step < steps; ++step) {
          for (int i = 0; i < 4; ++i) {
            auto* to = static_cast<uint4*>(__cvta_shared_to_generic(blockIdx.x + threadIdx.x + i * 1024));
            start_streaming_copy<true>(*to, from + threadIdx.x + i * 99, threadIdx.x < step);
          }
        }
      })";
  const Cubin cubin = compile({"copy", arch, "", "copy.cu", &files});
  CHECK_FALSE(has_broken_copy(cubin.image));
  if (compiler_version() == "nvrtc 13.0") {
    CHECK_THAT(performance_warnings(cubin).at(0), has("lost its cache hints"));
    CHECK_THROWS_WITH(compile({"copy", arch, "#undef WITHOUT_COPY_HINTS\n", "copy.cu", &files}),
                      has("illegal instruction"));
  }
}

TEST_CASE("a shared-memory formula that disagrees with the kernel does not compile") {
  const OperationPtr wrong =
      edited(gemm(), "op.toml", "(planes * tile_n + tile_m) * 128", "(planes * tile_n + tile_m) * 64");
  Values values = values_for(*wrong, "m=16 n=64 k=64");
  const Config config = default_config(*wrong, values);
  CHECK_THROWS_WITH(compile(compile_job(*wrong, template_of(*wrong, config), values)),
                    has("decode_block.cuh(") && has("static assertion"));
}

// First one whose options differ from GPU to GPU, then the default one, then each that differs from it in one option.
std::vector<Problem> varied_problems(const Operation& operation, const Gpu& gpu, std::size_t turn) {
  const auto valid = [&](const std::string& text) -> std::optional<Problem> {
    try {
      const Problem problem = parse_problem(operation, text, Missing::kIsExample);
      check_problem(operation, problem, gpu);
      return problem;
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  std::vector<std::string> texts{"", ""};
  for (const Option& option : operation.options) {
    const std::string longer =
        texts[0] + fmt::format(" {}={}", option.name, option.choices[turn++ % option.choices.size()].name);
    if (valid(longer)) texts[0] = longer;
    for (const Choice& choice : option.choices) texts.push_back(option.name + "=" + choice.name);
  }
  std::vector<Problem> problems;
  for (const std::string& text : texts) {
    if (const auto problem = valid(text)) problems.push_back(*problem);
  }
  return problems;
}

void check_compiles(const Operation& operation, const Template& kernel, const Values& values) {
  INFO(kernel.name);
  const Cubin cubin = compile(compile_job(operation, kernel, values));
  CHECK(step_without_kernel(kernel, cubin) == nullptr);
  CHECK_THAT(cubin.log, !has("Performance Loss"));
}

void check_all_architectures(const Operation& operation) {
  std::set<std::string> compiled;
  std::size_t turn = 0;
  for (const char* name : {"a100", "l40s", "h100", "b200", "rtx5090"}) {
    INFO(operation.name << " on " << name);
    const Gpu gpu = find_profile(name).value_or(Gpu());
    const std::vector<Problem> problems = varied_problems(operation, gpu, turn++);
    if (problems.empty()) {
      CHECK_THROWS_WITH(check_problem(operation, parse_problem(operation, "", Missing::kIsExample), gpu), has("sm_89"));
      continue;
    }
    Values first = problem_values(operation, problems[0], gpu);
    check_compiles(operation, operation.reference, first);
    CHECK_NOTHROW(default_config(operation, first));
    for (std::uint32_t i = 0; i < operation.templates.size(); ++i) {
      for (const Problem& problem : problems) {
        Values values = problem_values(operation, problem, gpu);
        if (!default_config(operation, i, values)) continue;
        INFO(problem_text(operation, problem));
        check_compiles(operation, operation.templates[i], values);
        compiled.insert(operation.templates[i].name);
        break;
      }
    }
  }
  for (const Template& kernel : operation.templates) {
    if (!compiled.contains(kernel.name))
      FAIL_CHECK(operation.name << ": no GPU gives " << kernel.name << " a default at the example sizes");
  }
}

TEST_CASE("every template of every built-in compiles for each architecture that it allows") {
  for (const std::string& name : builtin_operation_names()) check_all_architectures(*load_operation(name));
}

TEST_CASE("gemm's variants compile with no serialised multiplies") {
  const auto [problem, name, config] = GENERATE(table<const char*, const char*, const char*>({
      {"m=16 dtype=fp16 w_layout=kn activation=swiglu", "decode", "split_k=3"},
      {"m=64 dtype=fp8 scales=block", "decode", "tile_n=56"},
      {"m=2048 dtype=fp8 scales=block residual=true", "persistent", "tile_n=256"},
      {"m=2048 dtype=bf16 bias=true", "persistent", "tile_n=256 holds=1 store_rounds=4"},
      {"m=420 dtype=fp8 scales=row residual=true", "persistent", "swapped=1 tile_m=128 tile_n=256"},
      {"m=512 dtype=bf16 w_layout=kn out=fp32", "persistent", "tile_n=128 pingpong=1"},
      {"m=16 dtype=fp8 batch_invariant=true", "general", ""},
  }));
  Values values = values_for(gemm(), fmt::format("n=8192 k=8192 {}", problem));
  const Config chosen = parse_config(gemm(), name, config, &values);
  check_compiles(gemm(), template_of(gemm(), chosen), with_parameters(chosen, values));
}

}  // namespace
}  // namespace wt::test
