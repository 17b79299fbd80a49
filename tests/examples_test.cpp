#include "base/error.hpp"
#include "tests/support/fixtures.hpp"

namespace wt::test {
namespace {

TEST_CASE("example operations compile with no spills") {
  const Sandbox box;
  fs::copy("examples/ops", box.path(""), fs::copy_options::recursive);
  const std::string gpu = GENERATE("a100", "h100");
  for (const char* words : {"./rmsnorm dtype=bf16,fp32", "./stencil"}) {
    const Json report = box.run(fmt::format("warptune check {} --json --gpu {}", words, gpu)).json();
    CHECK(report["spaces"][0]["configs"] >= 20);
    CHECK(report["warnings"] == Json::array());
  }
}

TEST_CASE("example operations have a default for every size and a general kernel") {
  for (const auto& [folder, sizes] :
       {std::pair("examples/ops/rmsnorm", "m=0,1,3,1000000 n=0,1,7,128,133,400,5120,50257,1000000 dtype=bf16,fp32"),
        std::pair("examples/ops/stencil", "height=0,1,3,10000000 width=0,1,133,10000")}) {
    const OperationPtr operation = load_operation(folder);
    for (const Problem& problem : parse_problems(*operation, sizes)) {
      Values values = problem_values(*operation, problem, h100());
      CHECK_NOTHROW(default_config(*operation, values));
      CHECK(fallback_config(*operation, problem.options, h100()));
    }
  }
}

}  // namespace
}  // namespace wt::test
