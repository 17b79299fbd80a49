#include "tests/support/fuzz.hpp"
#include "base/error.hpp"
#include "cache/exchange.hpp"
#include "cache/revalidate.hpp"
#include "tests/support/fixtures.hpp"

namespace wt::test {
namespace {

std::vector<Winner> some_winners() {
  const Problem problem = parse_problem(gemm(), "m=16 n=4096 k=4096 dtype=fp8");
  Values values = problem_values(gemm(), problem, h100());
  return {make_winner(gemm(), h100(), problem, default_config(gemm(), values)).record};
}

TEST_CASE("fuzz: formulas") {
  const Scope scope{{"m", Formula::of_slot(0)}, {"x.stride0", Formula::of_slot(1)}};
  fuzz("m <= 8 ? ceil_div(x.stride0, -m) << 2 : !(m % 3) || sizeof(2) & max(m, 1)", 20'000,
       [&](const std::string& text) {
         parse_formula(text, scope)(Values{5, 7});
       });
}

TEST_CASE("fuzz: problems") {
  fuzz("m=1,16 n=8192 k=133 dtype=fp8,bf16 bias=true", 20'000, [](const std::string& text) {
    for (const Problem& problem : parse_problems(gemm(), text)) {
      if (parse_problem(gemm(), problem_text(gemm(), problem)) != problem) throw std::logic_error(text);
    }
  });
}

TEST_CASE("fuzz: manifests") {
  SourceFiles files = gemm().files;
  fuzz(gemm().files.at(kManifestFile), 1500, [&](const std::string& text) {
    files[kManifestFile] = text;
    const OperationPtr operation = parse_operation("gemm", files);
    Values values = problem_values(*operation, parse_problem(*operation, "", Missing::kIsExample), h100());
    fingerprint(*operation, default_config(*operation, values), values);
  });
}

TEST_CASE("fuzz: imports") {
  for (const std::string& text : {to_csv(some_winners()), to_json(some_winners())}) {
    fuzz(text, 5000, [](const std::string& damaged) {
      for (const Winner& winner : parse_winners(damaged)) revalidate(gemm(), winner);
    });
  }
}

}  // namespace
}  // namespace wt::test
