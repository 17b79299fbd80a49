#include "base/error.hpp"
#include "base/text.hpp"
#include "tests/support/fixtures.hpp"

namespace wt::test {
namespace {

struct Mistake {
  std::string from;
  std::string to;
  std::string message;
};

TEST_CASE("manifest: names and values that cannot work are refused at their line") {
  const OperationPtr axpy = load_operation("tests/ops/axpy");
  const auto option = [](const std::string& line, const std::string& message) {
    return Mistake{"[arguments]", "[options]\n" + line + "\n[arguments]", "op.toml:8: " + message};
  };
  for (const auto& [from, to, message] : std::vector<Mistake>{
           {"{ threads =", "{ int =", "op.toml:19: the name int is a C++ keyword"},
           {"{ threads =", "{ warpSize =", "op.toml:19: the name warpSize belongs to CUDA"},
           {"{ threads =", "{ scratch =", "op.toml:19: the name scratch is taken"},
           {"\nx =", "\nTensor =", "op.toml:9: the name Tensor belongs to CUDA or to the prelude"},
           {"\nx =", "\nexpected_y =", "op.toml:9: the name expected_y is taken"},
           {"at_launch = true", "default = 65", "op.toml:19: the default of threads is none of its values"},
           {"x = { dtype = \"fp32\"", "x = { dtype = 32", "op.toml:9: dtype must be one of fp8, bf16"},
           {"x = {", "x = { uniform = [2, 1],", "op.toml:9: uniform must be [low, high]"},
           {"\"fp32\", example", "\"i32\", example", "op.toml:8: 1.5 is no i32"},
           {"1.5", "nan", "op.toml:8: \"example\" must be a finite number"},
           {"12 * n", "012 * n", "op.toml:2: in the formula \"012 * n\": C would read"},
           {"block = [256]", "parameters = { t = [1] }", "op.toml:14: the reference is not tuned"},
           {"grid = [\"ceil_div(n, 256)\"]", "steps = [{ grid = [1], block = [1] }]", "op.toml:14: with steps, block"},
           {"[arguments]", "a" + std::string(257, '.'), "op.toml:7: a line holds more than 256 dots"},
           {"{ example = 100_000", "{ default = \"n\"", "op.toml:5: a default may depend only on options and earlier"},
           {"x = {", "x = { written_when = true,", "op.toml:9: written_when is for an inout tensor"},
           {"[reference]", "[define]\nc = \"d\"\nd = \"1+d\"\n[reference]",
            "op.toml:14: d is defined by way of itself"},
           {"parameters =", "pass = ['rest']\nparameters =", "op.toml:19: there is no definition \"rest\""},
           {"parameters =", "pass = ['r', 'r']\ndefine.r = 'n'\nparameters =", "op.toml:19: pass lists r twice"},
           {"parameters =", "pass = ['r']\ndefine.r = 'x.address'\nparameters =", "op.toml:19: r reads a tensor"},
           option(R"(reduce = ["sum", "max"])", "the name max is one of CUDA's functions"),
           option(R"(kind = ["fp16", 3])", "kind lists fp16 and 3, which are the same value"),
           option("radius = { values = [1, 2], default = 3 }", "the default of radius is none of its values"),
       }) {
    CHECK_THROWS_WITH(edited(*axpy, "op.toml", from, to), has(message));
  }
}

TEST_CASE("manifest: definitions that double at each line meet the limit") {
  std::string definitions = "[define]\nd0 = \"n + n\"\n";
  for (int i = 1; i < 100; ++i) definitions += fmt::format("d{} = \"d{} + d{}\"\n", i, i - 1, i - 1);
  CHECK_THROWS_WITH(edited(*load_operation("tests/ops/axpy"), "op.toml", "[reference]", definitions + "[reference]"),
                    has("op.toml:25: ") && has("8192 terms"));
}

TEST_CASE("manifest: check finds what would otherwise fail only on a GPU") {
  for (const auto& [file, mistake] : std::vector<std::pair<std::string, Mistake>>{
           {"axpy.cu", {"args)", "args, int n)", "axpy.cu has no extern \"C\" __global__ void axpy(const Arguments)"}},
           {"axpy.cu", {"void axpy", "void other", "axpy.cu has no extern \"C\" __global__ void axpy("}},
           {"axpy.cu", {"extern \"C\" ", "", "axpy.cu has no extern \"C\" __global__ void axpy("}},
           {"axpy.cu", {"args.a,", "args.b,", "axpy.cu(3): error"}},
           {"axpy.cu", {"extern", "\n#include \"/absent.h\"\n", "axpy.cu:2: \"/absent.h\" lies outside"}},
           {"axpy.cu", {"extern", std::string(1, '\0'), "axpy.cu holds a zero byte"}},
           {"op.toml", {"[reference]", "[inputs]\ngrid = [1]\nblock = [1]\n[reference]", "void inputs(const Inputs)"}},
           {"op.toml", {"[256]", "[2048]", "the reference cannot take this problem: op.toml:12: a block has"}},
           {"op.toml", {"12 * n", "1 / (n - n)", "division by zero in the formula \"op.toml:2: "}},
           {"op.toml", {"n, threads", "n, threads - 128", "division by zero in the formula \"op.toml:16: "}},
       }) {
    const Sandbox box;
    box.copy_operation("axpy");
    box.edit("axpy/" + file, mistake.from, mistake.to);
    const Run run = box.shell("warptune check ./axpy");
    CHECK(run.status == 1);
    CHECK_THAT(run.err, has(mistake.message));
  }
}

TEST_CASE("manifest: a header is found beside the file that includes it and counts in the revision") {
  const Sandbox box;
  box.copy_operation("axpy");
  fs::create_directory(box.path("axpy/my parts"));
  box.write("axpy/my parts/a.cuh", "#include \"b.cuh\"\n  # include \"../c.inl\"  // above\n");
  box.write("axpy/my parts/b.cuh", "constexpr int near = 1;");
  box.write("axpy/b.cuh", "constexpr int near = 0;");
  box.write("axpy/c.inl", "#include <common/dependent_launch.cuh>\nstatic_assert(near);");
  box.edit("axpy/axpy.cu", "extern", "#include \"./my parts/a.cuh\"\nextern");
  box.run("warptune check ./axpy");

  const auto revision = [&] { return load_operation(box.path("axpy"))->revision; };
  const std::string original = revision();
  box.edit("axpy/b.cuh", "0", "2");
  CHECK(revision() == original);
  box.edit("axpy/my parts/b.cuh", "1", "2");
  CHECK(revision() != original);
}

TEST_CASE("manifest: a dimension that a problem leaves out takes its default") {
  const OperationPtr shuffle = load_operation("tests/ops/shuffle");
  CHECK_THAT(problem_text(*shuffle, parse_problem(*shuffle, "batch=3 rows=9 width=4 add=true")),
             has("batch=3 heads=3 rows=9 width=4 repeats=9"));
  CHECK_THROWS_WITH(parse_problem(*shuffle, "batch=3 rows=60 width=4 add=true"), has("repeats must be"));
}

OperationPtr derive(const Sandbox& box, const std::string& name, const std::string& manifest) {
  fs::create_directory(box.path(name));
  box.write(name + "/op.toml", manifest);
  return load_operation(box.path(name));
}

TEST_CASE("manifest: extends merges key by key and works from a table alone") {
  const Sandbox box;
  box.copy_operation("shuffle");
  derive(box, "middle", "extends = \"../shuffle\"\n[define]\nfirst = 1\nsecond = \"first + 1\"\ngone = 3");
  box.write("middle/scale.cuh", "static_assert(second == 12);\n" + box.read("shuffle/scale.cuh"));
  const OperationPtr derived = derive(box, "derived", R"(extends = "../middle"
    dimensions = { repeats = false, early = 5, rows = { example = 9 }, late = 6 }
    arguments.x.in_l2 = true
    options.scales = ["row", "block", "tensor"]
    define = { first = "added + 1", gone = false, added = 10 }
    templates.shuffle.tensor_maps.unused_map = { box = [1, 1, 1, 4] })");
  CHECK(problem_text(*derived, parse_problem(*derived, "", Missing::kIsExample)) ==
        "batch=2 heads=2 early=5 rows=9 width=32 late=6 add=false scales=row reports=true");
  CHECK(derived->dimensions[3].max == 64);
  CHECK((derived->arguments[0].in_l2 && derived->arguments[0].shape.size() == 4));
  CHECK(names_of(derived->reference.definitions) == "scale_rows, added, first, second, pitch, row_bytes");

  const std::string problem = " batch=2 early=1 rows=3 width=4 late=1";
  box.run("warptune check ./derived && warptune tune ./derived --gpu h100" + problem);
  box.edit("shuffle/op.toml", "batch = 2", "batch = 3");
  CHECK(load_operation(box.path("derived"))->revision != derived->revision);
  box.run("warptune export --format table -o table.db && rm -r shuffle middle derived");
  CHECK(box.run("warptune lookup derived --cache table.db --json" + problem).json()[0]["match"] == "exact");
}

TEST_CASE("manifest: a mistake under extends is laid on the file that holds it") {
  const Sandbox box;
  box.copy_operation("axpy");
  CHECK_FALSE(derive(box, "mine", "extends = \"gemm\"\nbaseline = false")->baseline);
  for (const auto& [manifest, message] : std::vector<std::pair<std::string, std::string>>{
           {"extends = \"gem\"", "mine/op.toml:1: unknown operation \"gem\""},
           {"extends = 1", "mine/op.toml:1: extends must be a built-in's name or a relative path"},
           {"\nextends = \"../absent\"", "mine/op.toml:2: "},
           {"extends = \"../mine\"", "extends goes in a circle"},
           {"extends = \"../axpy\"\narguments.x.size = 1", "mine/op.toml:2: unknown key \"size\""},
           {"extends = \"../axpy\"\ndimensions.n = false", "axpy/op.toml:9: in the formula \"n\": unknown name"},
           {"extends = \"gemm\"\ndimensions.k = false", "gemm/op.toml:"},
       }) {
    CHECK_THROWS_WITH(derive(box, "mine", manifest), has(message));
  }
}

TEST_CASE("manifest: a pipe in its place does not block") {
  const Sandbox box;
  CHECK_THAT(box.shell("mkdir op; mkfifo op/op.toml; timeout 10 warptune check ./op").err, has("not a regular file"));
}

}  // namespace
}  // namespace wt::test
