#include <set>

#include "base/error.hpp"
#include "tests/support/rig.hpp"

namespace wt::test {
namespace {

struct Example {
  std::string name;
  std::string tuned;
  std::string untuned;
};

Example each_example() {
  return GENERATE(Example{"rmsnorm", "m=257 n=4096 dtype=bf16,fp16,fp32", "m=1,33 n=1,133,5120,50257 dtype=bf16,fp32"},
                  Example{"stencil", "height=1000 width=2048", "height=1,2,133 width=1,4,1027,1028"});
}

TEST_CASE("an example operation is tuned outside the tree and launched from its table alone", "[gpu]") {
  require_gpu();
  const auto [name, tuned, untuned] = each_example();
  const Sandbox box;
  fs::copy("examples/ops/" + name, box.path(name));
  const Run run = box.run_with_gpu(fmt::format("warptune tune ./{} {} --budget 30 --json", name, tuned));
  INFO(run.err);
  for (const Json& result : run.json()) {
    CHECK(result["origin"] == "measured");
    CHECK(result["rejected"] == 0);
  }
  box.run(fmt::format("warptune export --format table -o table.db && rm -r cache.db {}", name));

  // `bench` fails unless each result matches the reference.
  const auto bench = [&](const std::string& words) {
    return box.run_with_gpu("warptune bench --cache table.db --json " + words).json();
  };
  for (const Json& result : bench("")) CHECK(result["match"] == "exact");
  for (const Json& result : bench(fmt::format("{} {}", name, untuned))) CHECK(result["match"] != "default");
}

// Dispatch may give a call the winner of any other size, so each size's configs run on all the others.
TEST_CASE("an example operation is right for any size and alignment", "[gpu]") {
  Rig rig;
  const Example example = each_example();
  const OperationPtr operation = load_operation("examples/ops/" + example.name);
  const std::vector<Problem> problems = parse_problems(*operation, example.untuned);
  std::set<Config> configs;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    const auto space = enumerate_configs(*operation, problem_values(*operation, problems[i], rig.gpu()));
    configs.insert(space[space.size() * i / problems.size()]);
  }
  for (const Problem& problem : problems) {
    const std::string text = problem_text(*operation, problem);
    for (const auto& [offset, padding] : {std::pair(0, 0), {1, 0}, {0, 3}, {0, 8}}) {
      const auto bench = rig.bench(*operation, text, {.offset = offset, .row_padding = padding, .rotates = false});
      for (const Config& config : configs) {
        INFO(text << " offset=" << offset << " padding=" << padding << ": " << config_text(*operation, config));
        CHECK_THAT(bench->verify(rig.launcher(*operation, config, bench->call(0))), Catch::Equals(""));
      }
    }
  }
}

TEST_CASE("an optional tensor map follows each call's alignment whatever was rehearsed", "[gpu]") {
  Rig rig(90);
  const OperationPtr shuffle = load_operation("tests/ops/shuffle");
  for (const char* problem : {"batch=2 rows=37 width=32", "batch=1 heads=3 rows=50 width=28 add=true scales=block",
                              "batch=1 rows=1 width=7 add=true", "batch=3 rows=5 width=30 scales=row",
                              "batch=2 rows=2 width=4 reports=false"}) {
    INFO(problem);
    const std::array benches{rig.bench(*shuffle, problem), rig.bench(*shuffle, problem, {1, 0, false}),
                             rig.bench(*shuffle, problem, {0, 2, false})};
    const Values values = rig.values(*shuffle, problem);
    LaunchPlan plan(*shuffle, shuffle->templates[0], values);
    plan.load(compile(compile_job(*shuffle, shuffle->templates[0], values)));
    const Launcher launch = [&](const Values& call, CUstream stream) { plan.launch(call, stream); };
    REQUIRE(plan.admits(benches[0]->call(0)));
    for (const auto& rehearsed : benches) {
      if (plan.admits(rehearsed->call(0))) plan.expect_calls_like(rehearsed->call(0));
      for (const auto& bench : benches) {
        if (plan.is_as_expected(bench->call(0))) CHECK(plan.admits(bench->call(0)));
        if (plan.admits(bench->call(0))) CHECK_THAT(bench->verify(launch), Catch::Matchers::Equals(""));
      }
    }
    if (values[slot::dimension(0)] != values[slot::dimension(1)]) continue;
    const Launcher with_outer_axes_swapped = [&](Values call, CUstream stream) {
      for (const int tensor : {0, 4}) std::swap(call[slot::stride(tensor, 0)], call[slot::stride(tensor, 1)]);
      plan.launch(call, stream);
    };
    CHECK_THAT(benches[0]->verify(with_outer_axes_swapped), Catch::Matchers::Equals(""));
  }
}

}  // namespace
}  // namespace wt::test
