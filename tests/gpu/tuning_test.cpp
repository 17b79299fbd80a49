#include "tests/support/fixtures.hpp"

namespace wt::test {
namespace {

std::map<std::string, Verdict> verdicts_of(const Sandbox& box) {
  const Cache cache(box.cache(), Cache::Mode::kRead);
  std::map<std::string, Verdict> verdicts;
  for (const Measurement& one : cache.measurements(cache.measured_problems().at(0))) verdicts[one.config] = one.verdict;
  return verdicts;
}

TEST_CASE("each flawed candidate is blamed alone and is not measured twice", "[gpu]") {
  require_gpu();
  const Sandbox box;
  box.copy_operation("flawed");
  const auto tune = [&] { return box.run_with_gpu("warptune tune ./flawed n=4096 --deadline 1.5 --json").json()[0]; };
  const Json first = tune();
  CHECK(first["measured"] == 10);
  CHECK(first["rejected"] == 7);
  CHECK(first["origin"] == "measured");
  CHECK(first["config"].value("flaw", 0) == 0);

  auto verdicts = verdicts_of(box);
  const auto verdict = [&](int flaw) {
    const Verdict& found = verdicts.at("flaw=" + std::to_string(flaw) + " threads=128");
    return name_of(found.outcome) + (": " + found.detail);
  };
  CHECK(verdict(0) == "ok: ");
  CHECK_THAT(verdict(1), has("wrong: 2048 of 4096 elements of y"));
  CHECK_THAT(verdict(2), has("wrong: it wrote 1 elements outside its part of y, one at offset 4096"));
  CHECK_THAT(verdict(3), has("wrong: 1 of 4096") && has("nan"));
  CHECK_THAT(verdict(4), has("fault: ") && has("ILLEGAL_ADDRESS"));
  CHECK_THAT(verdict(5), has("timeout: "));
  CHECK_THAT(verdict(6), has("wrong: it changed an input"));
  CHECK_THAT(verdict(7), has("no_compile: twice.cu(2)") && has("planted"));
  CHECK(tune()["measured"] == 0);

  box.edit("flawed/op.toml", "threads = [128, 256]", "threads = [128, 256, 512]");
  CHECK(tune()["measured"] == 1);
  box.edit("flawed/spare.cu", "args.x(i) + args.x(i)", "args.x(i) * 2");
  CHECK(tune()["measured"] == 1);
}

TEST_CASE("a wrong edit does not replace the kernels that were verified", "[gpu]") {
  require_gpu();
  const Sandbox box;
  box.copy_operation("axpy");
  const Json tuned = box.run_with_gpu("warptune tune ./axpy n=100000 --json").json()[0];
  CHECK(tuned["rejected"] == 0);  // so its in-place input was restored for each check

  box.edit("axpy/axpy.cu", "args.a,", "-args.a,");
  const Run broken = box.shell_with_gpu("warptune tune ./axpy n=100000");
  CHECK(broken.status == 1);
  CHECK_THAT(broken.err, has("all 3 candidates were rejected"));
  CHECK(box.run_with_gpu("rm -r axpy; warptune bench --json").json()[0]["match"] == "exact");
}

TEST_CASE("a wrong default does not become the table's general kernel", "[gpu]") {
  require_gpu();
  const Sandbox box;
  box.copy_operation("axpy");
  box.edit("axpy/axpy.cu", "args.a,", "args.threads == 64 ? 0 : args.a,");
  CHECK(box.run_with_gpu("warptune tune ./axpy n=1000 --json").json()[0]["rejected"] == 1);
  box.run_with_gpu("warptune export -o a.csv && warptune import a.csv");
  const Table table = read_table(box.cache());
  REQUIRE(table.winners.size() == 2);
  for (const Winner& winner : table.winners) CHECK(winner.config != "threads=64");
}

TEST_CASE("try names a wrong config and tune keeps to its patterns", "[gpu]") {
  require_gpu();
  const Sandbox box;
  box.copy_operation("flawed");
  const Run tried = box.shell_with_gpu("warptune try ./flawed n=4096 --configs 'twice flaw=4,1,0' --json");
  CHECK(tried.status == 1);
  REQUIRE(tried.json().size() == 3);
  CHECK(tried.json()[0]["config"]["flaw"] == 0);
  CHECK(tried.json()[0]["time_us"] > 0);
  CHECK_THAT(tried.json()[2]["error"].dump(), has("2048 of 4096"));

  const Json tuned =
      box.run_with_gpu("warptune tune ./flawed n=4096 --only 'twice flaw=0 threads=256' --json").json()[0];
  CHECK(tuned["space"] == 1);
  CHECK(tuned["config"]["threads"] == 256);
}

TEST_CASE("steps and scratch work from the tuner to libruntime", "[gpu]") {
  require_gpu();
  const Sandbox box;
  box.copy_operation("row_sum");
  CHECK(box.run_with_gpu("warptune tune ./row_sum rows=33 columns=1000 used=960 --json").json()[0]["rejected"] == 0);
  CHECK(box.run_with_gpu("warptune bench row_sum rows=50 columns=1000 used=992 --json").json()[0]["match"] == "nearby");
}

TEST_CASE("a problem that does not fit in memory is named and the others go on", "[gpu]") {
  require_gpu();
  const Sandbox box;
  const Run run = box.shell_with_gpu("warptune tune gemm m=1 n=50000000,512 k=4096 --budget 4 --json");
  CHECK(run.status == 1);
  CHECK_THAT(run.err, has("n=50000000") && has("MiB does not fit"));
  CHECK(run.json()[1]["origin"] == "measured");
}

TEST_CASE("a budget of no time still verifies a winner and a longer one goes on", "[gpu]") {
  require_gpu();
  const Sandbox box;
  const std::string tune = "warptune tune gemm m=16 n=1024 k=1024 --no-baseline --json --budget ";
  const Json first = box.run_with_gpu(tune + "0.001s").json()[0];
  CHECK(first["origin"] == "measured");
  CHECK(first["time_us"] <= 1.003 * first.value("default_us", 0.));
  CHECK(box.run_with_gpu(tune + "5s").json()[0]["measured"] > first["measured"]);
}

TEST_CASE("a run that is stopped keeps its work and leaves no worker", "[gpu]") {
  require_gpu();
  const Sandbox box;
  const std::string signal = GENERATE("INT", "KILL");
  const std::string tune = "warptune tune gemm m=16 n=4096 k=4096 --no-baseline";
  const Run stopped = box.shell_with_gpu("set -m; " + tune + R"( --exhaustive & tuner=$!
      until python3 -c 'import sqlite3; assert sqlite3.connect("file:cache.db?mode=ro", uri=True).execute(
          "SELECT count(*) FROM measurements").fetchone()[0] > 20' 2>/dev/null; do kill -0 $tuner || exit; sleep 0.1; done
      workers=$(pgrep -P $tuner); kill -)" +
                                         signal + R"( $tuner; wait $tuner; echo $?; sleep 1
      [ -n "$workers" ] && ps -o stat= -p $(echo $workers | tr ' ' ,) | grep -vc Z)");
  CHECK(stopped.out == (signal == "INT" ? "130\n0\n" : "137\n0\n"));

  const std::size_t kept = verdicts_of(box).size();
  CHECK(kept > 20);
  CHECK(box.run_with_gpu(tune + " --json --budget " + std::to_string(kept + 5)).json()[0]["measured"] == 5);
}

TEST_CASE("a run whose disk fills says so and goes on once there is room", "[gpu]") {
  require_gpu();
  const Sandbox box;
  const std::string tune = "warptune tune gemm m=16 n=1024 k=1024 --no-baseline --no-shipped --json --budget ";
  box.run_with_gpu(tune + "2");
  const std::size_t before = verdicts_of(box).size();
  const Run full =
      box.shell_with_gpu("trap '' XFSZ; ulimit -f $(du -k --apparent-size cache.db | cut -f1); " + tune + "60");
  CHECK(full.status == 1);
  CHECK_THAT(full.err, has("cache.db"));

  const std::size_t kept = verdicts_of(box).size();
  CHECK(kept >= before);
  CHECK(box.run_with_gpu(tune + std::to_string(kept + 3)).json()[0]["measured"] == 3);
}

}  // namespace
}  // namespace wt::test
