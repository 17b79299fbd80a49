#include "base/error.hpp"
#include "tests/support/trials.hpp"

namespace wt::test {
namespace {

// Each problem runs twice: aligned with padded rows, and one element off or dense.
void check_problems(const std::string& name, const std::vector<std::string>& lists, int least_arch = 80) {
  Rig rig(least_arch);
  const OperationPtr operation = load_operation(name);
  std::vector<Trial> trials;
  for (const std::string& list : lists) {
    for (const Problem& problem : parse_problems(*operation, list)) {
      const std::string text = problem_text(*operation, problem);
      const bool is_odd = trials.size() % 6 == 0;
      trials.push_back({text});
      trials.push_back({text, {.offset = is_odd ? 1 : 0, .row_padding = is_odd ? 3 : 16, .rotates = false}});
    }
  }
  check_trials(rig, *operation, trials, 2);
}

TEST_CASE("an untuned topk_mask holds any row of up to 131072 scores in registers") {
  const OperationPtr operation = load_operation("topk_mask");
  for (int n = 1; n <= 131'072; n += 1 + n / 37) {
    for (const Problem& problem : parse_problems(*operation, fmt::format("rows=1,9999 n={} dtype=bf16,fp32", n))) {
      Values values = problem_values(*operation, problem, h100());
      INFO(problem_text(*operation, problem));
      REQUIRE(template_of(*operation, default_config(*operation, values)).name == "sliced");
    }
  }
}

TEST_CASE("quantize_fp8 is right for any size and alignment", "[gpu]") {
  check_problems("quantize_fp8",
                 {"m=0,19 k=0,3,7168 scales=tensor,row,block", "m=300 k=1001 dtype=fp16 scales=tensor,row,block",
                  "m=3 k=70000 dtype=fp32 scales=tensor,row,block"},
                 89);
}

TEST_CASE("block_mean and its gradient are right for any size and alignment", "[gpu]") {
  check_problems(GENERATE("block_mean", "block_mean_backward"),
                 {"batch=2 heads=3 seq=448 dim=1,96,1000 block=1,64", "batch=1 heads=0,5 seq=35 dim=0,133 block=7",
                  "batch=1 heads=1 seq=3000 dim=64 block=1000 dtype=fp16,fp32"});
}

TEST_CASE("topk_mask is exact for any size and alignment", "[gpu]") {
  check_problems("topk_mask", {"rows=59 n=0,1,113,192,1024,4097 k=77", "rows=17 n=768,40000 k=700 dtype=fp16,fp32",
                               "rows=9 n=131072 k=0,70000,200000"});
}

// The tuner's NaNs are all positive, and those rank highest by their bits alone.
TEST_CASE("topk_mask ranks NaNs of both signs alike", "[gpu]") {
  Rig rig;
  const OperationPtr operation =
      edited(*load_operation("topk_mask"), "reference.cu", "specials[row / 8 % 7];",
             "specials[row / 8 % 7];"
             "if (isnan(float(score)) && thread_index() % 3 == 0) ((unsigned char*)&score)[sizeof score - 1] |= 0x80;");
  check_trials(rig, *operation, {{"rows=59 n=1024 k=77"}, {"rows=59 n=113 k=77 dtype=fp32"}}, 1);
}

TEST_CASE("moe_sort is stable for any size and alignment", "[gpu]") {
  check_problems("moe_sort",
                 {"tokens=0,83,5000 topk=6 experts=0,8,256", "tokens=900 topk=8 experts=1024,2500 ids=i64"});
}

TEST_CASE("moe_scatter is right for any size and alignment", "[gpu]") {
  check_problems(
      "moe_scatter",
      {"tokens=0,83,900 hidden=133,2880 topk=0,6", "tokens=19 hidden=520 topk=40 rows=500 dtype=fp32 ids=i64",
       "tokens=83 hidden=7,4096 topk=8 first=4 last=9 out=fp16,fp8 dtype=fp16 scales=token,expert"},
      89);
}

TEST_CASE("moe_combine is right for any size and alignment", "[gpu]") {
  check_problems("moe_combine", {"tokens=0,83,900 hidden=133,2880 topk=0,6",
                                 "tokens=19 hidden=520 topk=40 rows=500 dtype=fp32 ids=i64",
                                 "tokens=83 hidden=7,4096 topk=8 first=4 last=9 dtype=fp16 weight_dtype=bf16"});
}

TEST_CASE("the tolerances reject one dropped row of a mean and one dropped slot of a combination", "[gpu]") {
  Rig rig;
  const auto complaint = [&](const std::string& name, const char* problem, const char* from, const char* to) {
    const OperationPtr operation = edited(*load_operation(name), name + ".cu", from, to);
    const auto bench = rig.bench(*operation, problem);
    Values values = bench->call(0);
    return bench->verify(rig.launcher(*operation, default_config(*operation, values), values));
  };
  CHECK_THAT(complaint("block_mean", "batch=1 heads=1 seq=4096 dim=8 block=4096", "int(args.block) -",
                       "int(args.block) - 1 -"),
             has("are wrong"));
  CHECK_THAT(complaint("moe_combine", "tokens=1 hidden=8 topk=64", "route.row >= 0", "route.row > 0"),
             has("are wrong"));
}

}  // namespace
}  // namespace wt::test
