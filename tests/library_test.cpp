#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "cache/exchange.hpp"
#include "cache/revalidate.hpp"
#include "runtime/library_call.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/rig.hpp"

namespace wt::test {
namespace {

constexpr const char* kProblem = "m=32 n=256 k=512";

void require_library() {
  require_gpu(89);
  if (!installed_library()) skip("cuBLASLt is not here");
}

Json tune(const Sandbox& box, const char* options) {
  return box.run_with_gpu(fmt::format("warptune tune ./linear {} {} --json", kProblem, options)).json();
}

TEST_CASE("a library's win is labelled in every format and is lost with its measurement") {
  const Sandbox box;
  box.copy_operation("linear");
  const OperationPtr linear = load_operation("tests/ops/linear");
  const Problem problem = parse_problem(*linear, kProblem);
  Values values = problem_values(*linear, problem, h100());
  Winner winner = make_winner(*linear, h100(), problem, default_config(*linear, values)).record;
  winner.origin = Origin::kMeasured;
  winner.time_us = 90;
  winner.library = "cuBLASLt 1.2.3 id=7";
  winner.library_us = 4;
  box.write("a.csv", to_csv(std::vector{winner}));
  box.run("warptune import a.csv --op ./linear");

  for (const char* file : {"b.csv", "b.json", "b.h"}) {
    box.run(fmt::format("warptune export -o {}", file));
    CHECK_THAT(box.read(file), has(winner.library) && has("threads"));
  }
  box.run("warptune report -o b.html && warptune export -o b.db");
  CHECK_THAT(box.read("b.html"), has(winner.library));
  CHECK_THAT(box.run("warptune export --no-library").out, !has("cuBLASLt"));
  CHECK_THAT(box.run(fmt::format("warptune lookup linear {} --gpu h100 --cache b.db", kProblem)).out,
             has("linear threads=64") && has("not installed won: " + winner.library));
  CHECK(box.run("warptune lookup linear m=31 n=256 k=512 --gpu h100 --json").json()[0]["library"].is_null());
  CHECK(revalidate(*edited(*linear, "reference.cu", "0x1p-15", "0x1p-20"), winner).record.library.empty());
}

TEST_CASE("the library wins in each of its modes and only where the manifest lets it", "[gpu]") {
  require_library();
  const Sandbox box;
  box.copy_operation("linear");
  for (const char* options :
       {"dtype=bf16,fp8 bias=true epilogue=plain,relu,gelu,add", "dtype=fp8 rows=true fast=false,true"}) {
    for (const Json& row : tune(box, options)) {
      CAPTURE(row.dump());
      CHECK(row["library"].is_string());
      CHECK(row["library_us"] < row["time_us"]);
    }
  }
  for (const Json& row : tune(box, "epilogue=plain,negate invariant=true")) {
    CHECK(row["library"].is_null());
    CHECK(row["baseline_us"].is_null() == (row["problem"]["epilogue"] == "negate"));
  }
}

TEST_CASE("the library is left out of bench and on request and where it is wrong", "[gpu]") {
  require_library();
  const Sandbox box;
  box.copy_operation("linear");
  CHECK(tune(box, "")[0]["library"].is_string());
  const Json timed = box.run_with_gpu(fmt::format("warptune bench linear {} --quick --json", kProblem)).json()[0];
  CHECK(timed["template"] == "linear");
  CHECK(tune(box, "--no-library")[0]["library"].is_null());

  // A call that computes something else is no candidate, even if it passes for a yardstick.
  box.edit("linear/op.toml", "relu = \"epilogue == relu\"", "relu = false");
  CHECK(tune(box, "dtype=fp8 epilogue=relu")[0]["library"].is_null());
}

TEST_CASE("libruntime launches the library for its own problem and otherwise the template", "[gpu]") {
  require_library();
  const Sandbox box;
  Rig rig;
  box.copy_operation("linear");
  const OperationPtr linear = load_operation("tests/ops/linear");
  const std::string options = "dtype=fp8 rows=true bias=true";
  box.run_with_gpu(fmt::format("warptune tune ./linear {} {}", kProblem, options));
  const auto prepare = [&] { return warptune::Table(box.cache()).prepare("linear", options); };
  // Its first launch comes in a capture.
  const auto launched = [&](const warptune::Operation& prepared, const std::string& sizes, Placement placement = {}) {
    const auto bench = rig.bench(*linear, sizes + " " + options, placement);
    const auto arguments = bench->arguments(bench->call(0));
    const auto launch = [&] { prepared.launch(arguments.data(), arguments.size(), rig.stream()); };
    const Graph graph = capture_graph(rig.stream(), launch);
    CHECK(bench->verify([&](const Values&, CUstream stream) { WT_CUDA(cuGraphLaunch(graph.get(), stream)); }).empty());
    const std::size_t before = allocations_so_far();
    launch();
    const std::size_t after = allocations_so_far();
    CHECK(after == before);
    WT_CUDA(cuStreamSynchronize(rig.stream()));
    return std::string(prepared.select(arguments.data(), arguments.size()).template_name);
  };
  const warptune::Operation prepared = prepare();
  CHECK(launched(prepared, kProblem) == "cuBLASLt");
  CHECK(launched(prepared, kProblem, {.offset = 16}) == "cuBLASLt");
  CHECK(launched(prepared, kProblem, {.offset = 1}) == "linear");
  CHECK(launched(prepared, kProblem, {.row_padding = 16}) == "linear");
  CHECK(launched(prepared, "m=31 n=256 k=512") == "linear");

  const std::string lookup = fmt::format("warptune lookup linear {} {}", kProblem, options);
  CHECK_THAT(box.run_with_gpu(lookup).out, has("falls back to linear"));
  CHECK_THAT(box.run_with_gpu("WARPTUNE_CUBLASLT=absent.so " + lookup).out, has("not installed"));

  const Cache cache(box.cache(), Cache::Mode::kWrite);
  const Winner stored = cache.winners().at(0);
  for (const char* piece : {"cuBLASLt ", " id=", " call="}) {
    Winner other = stored;
    other.library = replaced(stored.library, piece, std::string(piece) + "9");
    cache.put_winner(other);
    CHECK(launched(prepare(), kProblem) == "linear");
  }
}

}  // namespace
}  // namespace wt::test
