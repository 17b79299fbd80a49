#include <sqlite3.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "cache/gzip.hpp"
#include "tests/support/fixtures.hpp"
#include "tuner/finalists.hpp"

namespace wt::test {
namespace {

constexpr const char* kTune = "warptune tune gemm m=16 n=512 k=512 --gpu h100";

ProblemKey key() { return {h100(), "gemm", "m=1"}; }
Measurement measurement(const std::string& name) {
  return {name, "nvrtc", "revision", "decode", "", {Outcome::kOk, 1, ""}};
}

void run_sql(const std::string& path, const char* sql) {
  sqlite3* connection = nullptr;
  REQUIRE(sqlite3_open(path.c_str(), &connection) == SQLITE_OK);
  REQUIRE(sqlite3_exec(connection, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
  sqlite3_close(connection);
}

TEST_CASE("32 processes write one new cache and lose nothing") {
  const Sandbox box;
  std::vector<pid_t> children(32);
  for (pid_t& child : children) {
    child = in_child([&] {
      const Cache cache(box.cache(), Cache::Mode::kWrite);
      for (int i = 0; i < 5; ++i) cache.put_measurements(key(), {measurement(fmt::format("{} {}", getpid(), i))});
    });
  }
  for (const pid_t child : children) CHECK(status_of(child) == 0);
  CHECK(Cache(box.cache(), Cache::Mode::kRead).measurements(key()).size() == 160);
}

TEST_CASE("a kill or a full disk in mid-write keeps what was finished") {
  const Sandbox box;
  const bool is_killed = GENERATE(true, false);
  const int status = status_of(in_child([&] {
    const Cache cache(box.cache(), Cache::Mode::kWrite);
    cache.put_measurements(key(), {measurement("finished")});
    cache.database().execute("PRAGMA cache_size = 1");  // so that unfinished changes reach the file
    const rlimit limit{1 << 20, 1 << 20};
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    if (!is_killed) setrlimit(RLIMIT_FSIZE, &limit);
    cache.write_together([&] {
      cache.database().execute("UPDATE measurements SET time_us = 2");
      for (int i = 0; i < 100; ++i)
        cache.put_measurements(key(), {measurement(std::to_string(i) + std::string(50'000, 'x'))});
      if (is_killed) static_cast<void>(raise(SIGKILL));
    });
  }));
  CHECK(status == (is_killed ? 128 + SIGKILL : 1));
  const Cache cache(box.cache(), Cache::Mode::kRead);
  REQUIRE(cache.measurements(key()).size() == 1);
  CHECK(cache.measurements(key())[0].verdict.time_us == 1);
  CHECK(cache.database().number("SELECT integrity_check = 'ok' FROM pragma_integrity_check") == 1);
}

TEST_CASE("a file that is no whole cache gets one line and is left as it was") {
  const Sandbox box;
  box.run(kTune);
  const std::string good = box.read("cache.db");
  const auto refused = [&](const char* cause) {
    const std::string before = box.read("cache.db");
    for (const char* command : {kTune, "warptune lookup gemm m=1 n=1 k=1", "warptune export"}) {
      const Run run = box.shell(command);
      CHECK(run.status == 1);
      CHECK_THAT(run.err, has(cause) && has("cache.db"));
      CHECK(std::ranges::count(run.err, '\n') == 1);
    }
    CHECK_THROWS_WITH(warptune::Table(box.cache()), has(cause));
    CHECK(box.read("cache.db") == before);
    box.write("cache.db", good);
  };
  box.write("cache.db", good.substr(0, 8192));
  refused("damaged");
  box.write("cache.db", good.substr(0, good.size() - 100));
  refused("damaged");
  box.write("cache.db", "m,n,k\n1,2,3\n");
  refused("not a warptune cache");
  run_sql(box.cache(), "PRAGMA user_version = 99");
  refused("has format 99");
  fs::remove(box.cache());
  run_sql(box.cache(), "CREATE TABLE recipes (name)");
  refused("not a warptune cache");
}

TEST_CASE("a damaged cubin is refused and tuning repairs it") {
  const Sandbox box;
  box.run(kTune);
  run_sql(box.cache(), "UPDATE cubins SET image = substr(image, 2)");
  CHECK_THROWS_WITH(warptune::Table(box.cache()), has("damaged") && has("checksum"));
  box.run(kTune);
  CHECK_NOTHROW(warptune::Table(box.cache()));
}

TEST_CASE("a cache that lost an operation's source is refused as damaged") {
  const Sandbox box;
  box.copy_operation("axpy");
  box.run("warptune tune ./axpy n=8 --gpu h100");
  run_sql(box.cache(), "DELETE FROM operation_files");
  for (const std::string command : {"import cache.db cache.db --cache new.db", "lookup axpy n=8", "prune", "export"}) {
    const Run run = box.shell("warptune " + command);
    CHECK(run.status == 1);
    CHECK_THAT(run.err, has("cache.db is damaged: the source of axpy"));
  }
}

TEST_CASE("a read-only table serves any user with no home and no compiler") {
  const Sandbox box;
  box.run(std::string(kTune) + " && warptune export -o table.db && chmod 444 table.db");
  const Run found =
      box.run("env -u HOME WARPTUNE_NVRTC=none warptune lookup gemm m=16 n=512 k=512,3 --cache table.db --json");
  CHECK(found.json()[0]["match"] == "exact");
  CHECK(found.json()[1]["match"] == "general");

  fs::permissions(box.path(""), static_cast<fs::perms>(0555));
  CHECK(status_of(in_child([&] {
          if (getuid() == 0 && setuid(54321) != 0) _exit(2);
          unsetenv("HOME");
          static_cast<void>(warptune::Table(box.path("table.db")).prepare("gemm"));
        })) == 0);
}

TEST_CASE("a cubin is never paired with another argument layout") {
  const Sandbox box;
  box.copy_operation("axpy");
  box.run("warptune tune ./axpy n=1000,5000 --gpu h100");
  const std::string old_key = read_table(box.cache()).winners.at(0).cubin_key;
  box.edit("axpy/op.toml", "[arguments]\n", "[arguments]\nb = { dtype = \"i32\", example = 1 }\n");
  CHECK(box.run("warptune lookup ./axpy n=1000 --json").json()[0]["stale"] == "the template changed");

  box.run("warptune tune ./axpy n=7 --gpu h100");
  const Table table = read_table(box.cache());
  CHECK(table.winners.size() == 4);  // the old two moved along, beside the new one and the general kernel
  for (const Winner& winner : table.winners) CHECK(winner.cubin_key != old_key);
  CHECK(box.run("warptune lookup ./axpy n=1000 --json").json()[0]["stale"].is_null());
}

TEST_CASE("a winner from another compiler is shown as stale") {
  const Sandbox box;
  box.run(kTune);
  run_sql(box.cache(),
          "UPDATE cubins SET compiler = 'nvrtc 1.0'; UPDATE winners SET compiler = 'nvrtc 1.0', origin = 'measured'");
  CHECK_THAT(box.run("warptune lookup gemm m=16 n=512 k=512").out, has("stale: it was tuned with nvrtc 1.0"));
}

// Tuned on an H100, with a shipped winner and a prediction for an A100 added. It is never to be written again: a later
// format must migrate it. It holds its own copy of each operation, so that edits to the built-in ones do not matter.
std::string first_format() { return gunzip(read_file("tests/data/cache_format_1.db.gz", 1 << 20), 1 << 20); }

TEST_CASE("a cache of the first format opens whole") {
  const Sandbox box;
  box.write("cache.db", first_format());
  const Cache cache(box.cache(), Cache::Mode::kRead);
  const std::vector<Gpu> gpus = cache.gpus();
  REQUIRE(gpus.size() == 2);
  const Gpu& gpu = gpus[1];
  CHECK(fmt::format("{} {} {} {} {} {}", gpu.name, gpu.arch, gpu.sms, gpu.shared_bytes, gpu.bandwidth_gbs,
                    gpu.clock_mhz) == "NVIDIA H100 80GB HBM3 90 132 232448 3352 1980");

  const Table table = cache.read_table();
  CHECK(cache.operation_names() == std::vector<std::string>{"block_mean", "flawed", "linear"});
  CHECK(table.operations.at("block_mean")->files.size() == 9);
  std::map<std::string, int> counts;
  for (const Winner& winner : table.winners) ++counts[winner.is_fallback ? "general" : name_of(winner.origin)];
  for (const std::string& key : cache.cubin_keys("nvrtc 13.0"))
    counts["cubin"] += cache.cubin(key, "nvrtc 13.0").value_or(Cubin()).image.starts_with("\177ELF") ? 1 : 0;
  for (const ProblemKey& problem : cache.measured_problems()) {
    for (const Measurement& one : cache.measurements(problem)) ++counts[name_of(one.verdict.outcome)];
  }
  std::string listing;
  for (const auto& [what, count] : counts) listing += fmt::format("{} {}, ", count, what);
  CHECK(listing ==
        "19 cubin, 1 fault, 4 general, 3 measured, 1 no_compile, 8 ok, 1 predicted, 1 shipped, 1 timeout, 4 wrong, ");

  const Winner w = *std::ranges::find(table.winners, "linear", &Winner::op);
  CHECK(fmt::format("{} {} {:.2f} {:.2f} {:.2f} {:.21} {:.2f} {} {}", w.template_name, w.config, w.time_us,
                    w.default_us, w.baseline_us, w.library, w.library_us, w.fingerprint, w.budget) ==
        "linear threads=64 34.89 34.89 3.23 cuBLASLt 13.1.0 id=66 3.19 60608e466715c463 2147483647");
  const Measurement m = cache.measurements({gpu, "flawed", "n=4096"}).back();
  CHECK(fmt::format("{} {} {} {}", m.template_name, m.config, m.verdict.time_us, m.verdict.detail) ==
        "twice flaw=5 threads=128 1500000 it overran the deadline of 1.5 s");
}

TEST_CASE("a cache of the first format serves as it is and a writer migrates it") {
  const Sandbox box;
  box.write("cache.db", first_format());
  CHECK_NOTHROW(warptune::Table(box.cache()).prepare("block_mean"));
  const Json found =
      box.run("warptune lookup block_mean batch=1 heads=2 seq=1024 dim=64 block=64 --gpu h100 --json").json();
  CHECK(found[0]["match"] == "exact");
  CHECK(found[0]["origin"] == "measured");
  const std::string untuned = "warptune lookup block_mean batch=1 heads=3 seq=2048 dim=64 block=64 --gpu h100";
  const std::string nearby = box.run(untuned).out;
  CHECK_THAT(nearby, has("nearby"));
  CHECK(box.run("warptune export --format json").json()["winners"].size() == 5);
  const std::string measurements = box.run("warptune export --measurements").out;
  box.run("warptune report -o report.html && warptune export -o table.db");
  CHECK((box.read("cache.db") == first_format()));

  box.copy_operation("axpy");
  box.run("warptune tune ./axpy n=8 --gpu h100");
  CHECK(Cache(box.cache(), Cache::Mode::kRead).database().number("PRAGMA user_version") == 2);
  CHECK(read_table(box.cache()).winners.size() == 11);
  CHECK(box.run(untuned).out == nearby);
  CHECK(box.run("warptune export --measurements").out == measurements);
}

TEST_CASE("careful times decide and the favoured finalist keeps a tie") {
  const auto ok = [](double us) { return Verdict{Outcome::kOk, us, ""}; };
  CHECK(pick_winner({ok(12), ok(10), ok(11)}, {2}) == 1U);  // the first led on a falsely fast sample
  CHECK(pick_winner({ok(10), ok(10.01), ok(10.01)}, {2, 1}) == 2U);
  CHECK(pick_winner({{Outcome::kWrong, 1, ""}, ok(10)}, {0}) == 1U);
  CHECK(!pick_winner({{Outcome::kFault, 0, ""}}, {}));
}

}  // namespace
}  // namespace wt::test
