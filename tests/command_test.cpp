#include "base/error.hpp"
#include "cache/exchange.hpp"
#include "cache/revalidate.hpp"
#include "tests/support/fixtures.hpp"

namespace wt::test {
namespace {

TEST_CASE("bad input gets one line that names the cause") {
  const Sandbox box;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"tune gemm m=1 n=8 k=8", "--gpu h100"},
      {"tune gemm m=1 n=8 k=8 --gpu voodoo", "\"voodoo\""},
      {"tune gemm m=1 n=8 k=8 --gpus h100", "--gpus"},
      {"tune gemm m=1 n=8 k=8 q=3", "no dimension or option \"q\""},
      {"tune gemm m=-1 n=8 k=8", "m must be a whole number"},
      {"tune gemm m=99999999999999999999 n=8 k=8", "from 0 to 1073741824"},
      {"tune gemm m=1 n=8,000 k=8", "ambiguous"},
      {"tune gemm m=1 n=8", "needs a size for k"},
      {"tune gemm m=1 m=2 n=8 k=8", "given twice"},
      {"tune gemm m=1 n=8 k=8 dtype=fp4", "bf16, fp16, fp8"},
      {"tune gemm m=1 n=8 k=8 --budget 0", "--budget"},
      {"tune gem m=1", "unknown operation"},
      {"tune m=1", "name an operation"},
      {"tuen", "unknown command"},
      {"bench gemm m=1 n=8 k=8 --cache absent.db", "absent.db"},
      {"import absent.csv", "cannot read absent.csv"},
      {"export --format xml", "\"xml\""},
      {"check gemm dtype=fp8 --gpu a100", "fp8 needs sm_89"},
      {"check gemm n=1000000000 k=1000000000", "w would take"},
  };
  for (const auto& [words, cause] : cases) {
    const Run run = box.shell("warptune " + words);
    INFO(words);
    CHECK(run.status == 1);
    CHECK(run.out.empty());
    CHECK_THAT(run.err, has(cause));
    CHECK(std::ranges::count(run.err, '\n') == 1);
  }
  CHECK(!fs::exists(box.cache()));
}

TEST_CASE("with no GPU only unchanged measurements count as shipped") {
  const Sandbox box;
  const Run run = box.run("warptune tune gemm m=16,17 n=8192 k=8192 dtype=fp8 --gpu H100 --json");
  CHECK_THAT(run.err, has("nothing is measured"));
  const Json results = run.json();
  const Problem problem = parse_problem(gemm(), "m=16 n=8192 k=8192 dtype=fp8");
  const auto shipped = std::ranges::find_if(shipped_winners(), [&](const Winner& winner) {
    return winner.op == "gemm" && winner.gpu == h100() && parse_problem(gemm(), winner.problem) == problem;
  });
  REQUIRE(shipped != shipped_winners().end());
  CHECK(results[0]["origin"] == name_of(revalidate(gemm(), *shipped).record.origin));
  CHECK(results[0]["origin"] != "measured");
  CHECK(results[1]["origin"] == "predicted");
  CHECK(results[1]["time_us"].is_null());

  const Winner after_edit = revalidate(*edited(gemm(), "decode.cu", "// GEMM", "//"), *shipped).record;
  CHECK(after_edit.origin == Origin::kPredicted);
  CHECK(after_edit.time_us == 0);
}

TEST_CASE("one impossible problem does not stop the others") {
  const Sandbox box;
  box.copy_operation("row_sum");
  const Run run = box.shell("warptune tune ./row_sum rows=4 columns=64 used=3,32 --gpu h100 --json");
  CHECK(run.status == 1);
  CHECK_THAT(run.err, has("used=3: no template") && has("used % parts == 0"));
  CHECK(run.json()[1]["origin"] == "predicted");
}

TEST_CASE("a problem that is too large for the memory is named and the others go on") {
  const Sandbox box;
  box.copy_operation("axpy");
  const Run run = box.shell("warptune tune ./axpy n=1000000000,8 --gpu h100 --gpu-memory 2048 --json");
  CHECK(run.status == 1);
  CHECK_THAT(run.err, has("n=1000000000: tuning this takes") && has("allows 2048"));
  CHECK(run.json()[1]["origin"] == "predicted");
}

TEST_CASE("a cubin without its kernel is not stored") {
  const Sandbox box;
  box.copy_operation("axpy");
  box.edit("axpy/axpy.cu", "void axpy", "void other");
  CHECK_THAT(box.shell("warptune tune ./axpy n=8 --gpu h100").err,
             has("axpy.cu has no extern \"C\" __global__ function axpy"));
  CHECK(read_table(box.cache()).winners.empty());
}

TEST_CASE("every format keeps problems that differ only in an option") {
  const Sandbox box;
  box.write("shapes.csv",
            "m,n,k,dtype,scales,w_layout,bias,out\n16,64,128\n16,64,128,,,kn\n16,64,128,,,,true\n16,64,128,,,,,fp32\n"
            "16,64,128,fp8\n16,64,128,fp8,row\n");
  box.run("warptune tune --shapes shapes.csv --gpu h100");
  const std::string original = box.run("warptune export").out;
  CHECK(std::ranges::count(original, '\n') == 7);
  box.run("cp cache.db cubins.db");  // so that no import compiles them again
  Cache(box.path("cubins.db"), Cache::Mode::kWrite).database().execute("DELETE FROM winners");
  for (const char* file : {"a.csv", "a.json", "a.db"}) {
    box.run(fmt::format("warptune export -o {0} && cp cubins.db {0}.cache && warptune import {0} {0} --cache {0}.cache",
                        file));
    CHECK(box.run(fmt::format("warptune export --cache {}.cache", file)).out == original);
  }
}

TEST_CASE("import validates every row before it stores one") {
  const Sandbox box;
  box.run("warptune tune gemm m=1,16 n=64 k=64 --gpu h100 --no-shipped && warptune export -o a.csv");
  box.edit("a.csv", "gemm,16,64,64", "gemm,16,64,63");
  const Run run = box.shell("warptune import a.csv --cache new.db");
  CHECK(run.status == 1);
  CHECK_THAT(run.err, has("a.csv") && has("k=63") && has("multiples of 16 bytes"));
  CHECK(!fs::exists(box.path("new.db")));
}

TEST_CASE("a tile that would mix block scales is neither offered nor imported") {
  // Under swiglu the second half of w starts at row 576, in the middle of a block of 128.
  const std::string rest = "m=16 k=1024 dtype=fp8 scales=block activation=swiglu";
  const Values values = problem_values(gemm(), parse_problem(gemm(), "n=576 " + rest), h100());
  const std::vector<Config> offered = enumerate_configs(gemm(), values);
  REQUIRE(offered.size() > 100);
  CHECK(std::ranges::none_of(offered, [](const Config& config) {
    return !template_of(gemm(), config).is_general &&
           config_text(gemm(), config).find("tile_n=128") != std::string::npos;
  }));

  const Sandbox box;
  const Problem even = parse_problem(gemm(), "n=512 " + rest);
  const Values even_values = problem_values(gemm(), even, h100());
  const auto import = [&](const std::string& from, const std::string& to) {
    const Config config = parse_config(gemm(), "decode", "tile_n=128", &even_values);
    box.write("a.csv", replaced(to_csv(std::vector{make_winner(gemm(), h100(), even, config).record}), from, to));
    return box.shell("warptune import a.csv").err;
  };
  CHECK_THAT(import(",512,", ",576,"), has("cannot run") && has("scale_span"));
  CHECK_THAT(import("tile_n=128", "tile_n=128 block_k=256"), has("block_k"));  // a K tile is always one block
  CHECK(!fs::exists(box.cache()));
}

TEST_CASE("a CSV file reads the same however a spreadsheet saved it") {
  const std::string header = "op,n,template,config,time_us,gpu,gpu_arch,gpu_sms,gpu_shared_bytes,gpu_gbs,gpu_mhz\n";
  const std::string clean = to_csv(parse_winners(header + "axpy,5,axpy,threads=64,1.5,X,90,1,2,3,4\n"));
  CHECK(to_csv(parse_winners(
            "\xEF\xBB\xBFTuned, today\r\n\r\nOP;N;Template; Config ;time_us;gpu;gpu_arch;gpu_sms;gpu_shared_bytes;"
            "gpu_gbs;gpu_mhz;\r\n;;;\r\naxpy;5,0;axpy;\"threads=64\";1,5;X;90;1;2;3;4;\r\n")) == clean);
  CHECK_THROWS_WITH(parse_winners(header + "\naxpy,5,axpy,threads=64,fast,X,90,1,2,3,4\n"), has("row 3: time_us"));
  CHECK_THROWS_WITH(parse_winners(header + "axpy,5,axpy,threads=64,1,5,X,90,1,2,3,4\n"), has("row 2 has 12 cells"));
  const std::string wide = "op,template,config,gpu" + std::string(200, ',') + "last\n";
  CHECK_THROWS_WITH(parse_winners(wide + fmt::format("{}", fmt::join(std::vector<std::string>(200'000, "a"), "\n"))),
                    has("32000000 cells"));
  CHECK_THROWS_WITH(parse_winners("{\"a\":" + std::string(100'000, '[')), has("nests more than 64"));
}

TEST_CASE("hostile names stay text in SQL and CSV and HTML and headers") {
  const Sandbox box;
  const std::string name = "=1+\"<script>');--\\";
  fs::copy("tests/ops/axpy", box.path(name));
  Winner winner = parse_winners(box.run("warptune tune ./=* n=8 --gpu h100 >&2 && warptune export").out).at(0);
  winner.gpu.name = name;
  box.write("in.csv", to_csv(std::vector{winner}));
  box.run("rm cache.db && warptune import in.csv --op ./=*");
  box.run("warptune export -o a.csv && warptune export -o a.h && warptune report -o a.html");

  CHECK_THAT(box.read("a.csv"), has("\n\"'=1+") && has(",\"'=1+"));
  const Winner read_back = parse_winners(box.read("a.csv")).at(0);
  CHECK((read_back.op == name && read_back.gpu.name == name));
  CHECK_THAT(box.read("a.html"), has("script>');--") && !has("<script>');--"));
  box.write("main.cpp", R"(#include <cstdio>
    #include "a.h"
    int main() { std::printf("%s%s", warptune_entries[0].op, warptune_entries[0].gpu); })");
  CHECK(
      box.run(fmt::format("c++ -std=c++17 -I'{}' main.cpp && ./a.out", fs::absolute("runtime/include").string())).out ==
      name + name);
}

TEST_CASE("an export never replaces a cache") {
  const Sandbox box;
  box.run("warptune tune gemm m=1 n=64 k=64 --gpu h100");
  CHECK_THAT(box.shell("warptune export -o ./cache.db").err, has("is the cache that is being exported"));
  Cache(box.path("other.db"), Cache::Mode::kWrite).put_measurements({h100(), "gemm", "m=1"}, {{}});
  CHECK_THAT(box.shell("warptune export -o other.db").err, has("is a cache with measurements"));
}

TEST_CASE("ops describes an operation") {
  const Sandbox box;
  CHECK_THAT(box.run("warptune ops").out, has("gemm") && has("decode, persistent, general"));
  CHECK_THAT(box.run("warptune ops gemm").out, has("option dtype: bf16, fp16, fp8") && has("split_k: 1, 2"));
}

TEST_CASE("try expands its patterns and leaves out what cannot take the problem") {
  const Sandbox box;
  box.copy_operation("axpy");
  const auto rows = [&](const char* patterns) {
    return box.run(fmt::format("warptune try ./axpy n=8,9 --gpu h100 --json --configs '{}'", patterns)).json();
  };
  CHECK(rows("axpy threads=*").size() == 6);
  const Json listed = rows("axpy threads=256,64 # a comment; axpy threads=128\naxpy");
  REQUIRE(listed.size() == 4);
  CHECK(listed[0]["config"]["threads"] == 256);
  CHECK(listed[0]["time_us"].is_null());
  CHECK_THAT(box.shell("warptune try ./axpy n=8 --gpu h100 --configs 'axpy threads=3'").err, has("64, 128, 256"));
  CHECK_THAT(box.shell("warptune try gemm m=1 n=8 k=7 --gpu h100 --configs decode").err, has("none of the configs"));
}

TEST_CASE("a general kernel that replaced the usual one survives edits and imports") {
  const Sandbox box;
  box.copy_operation("axpy");
  box.run("warptune tune ./axpy n=8 --gpu h100");
  const OperationPtr axpy = load_operation("tests/ops/axpy");
  {
    const Cache cache(box.cache(), Cache::Mode::kWrite);
    Winner replacement = make_fallback(*axpy, h100(), {}, parse_config(*axpy, "axpy", "threads=256")).record;
    replacement.origin = Origin::kMeasured;
    replacement.compiler = compiler_version();
    cache.put_winner(replacement);
  }
  const auto general_in = [&](const std::string& file) {
    return Cache(box.path(file), Cache::Mode::kRead).winner({h100(), "axpy", ""}, true).value_or(Winner());
  };
  for (const char* file : {"a.csv", "a.json", "a.db"}) {
    box.run(fmt::format("warptune export -o {0} && warptune import {0} --op ./axpy --cache {0}.cache", file));
    CHECK(general_in(fmt::format("{}.cache", file)).config == "threads=256");
  }
  for (int edit = 0; edit < 2; ++edit) {
    box.edit("axpy/axpy.cu", "extern", "// edited\nextern");
    box.run("warptune tune ./axpy n=9 --gpu h100");
    CHECK(general_in("cache.db").config == "threads=256");
    CHECK(general_in("cache.db").origin == Origin::kPredicted);
  }
}

}  // namespace
}  // namespace wt::test
