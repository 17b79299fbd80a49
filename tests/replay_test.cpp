#include "tuner/replay.hpp"

#include "cache/gzip.hpp"
#include "kernels/config.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/fuzz.hpp"

namespace wt {
namespace {

using test::replaced;

const std::string kNames = R"("tune_params_keys": ["block", "layout"])";
const std::string kEntries = R"("cache": {
"32,row major": {"block": 32, "layout": "row major", "time": 2.5, "times": [2.4, 2.6], "GB/s": Infinity},
"64,row major": {"block": 64, "layout": "row major", "time": "RuntimeFailedConfig"},
"32,[1, 2]": {"block": 32, "layout": [1, 2], "time": 1e20},
"64,[1, 2]": {"block": 64, "layout": [1, 2], "time": 2})";
const std::string kUnclosed = R"({"device_name": "A100", "problem_size": [64, 8], )" + kNames + ", " + kEntries + ",";
const std::string kClosed = kUnclosed.substr(0, kUnclosed.size() - 1) + "}}";

const std::string kCsv =
    "gpu,problem,config,outcome,time_us\n"
    "A,n=1,a=1 b=1,ok,9\nA,n=2,a=1 b=1,ok,3\nA,n=1,a=2 b=1,fault,\nA,n=1,b=1 a=1,ok,4\n";

TEST_CASE("replay reads Kernel Tuner's files, however they were left") {
  const std::string sorted = "{" + kEntries + "}, " + kNames + "}";
  const std::string in_two_parts = gzip(kClosed.substr(0, 50)) + gzip(kClosed.substr(50));
  for (const std::string& text :
       {kClosed, kUnclosed, kUnclosed + R"("9,x": {"block": 9, "lay)", sorted, gzip(kUnclosed), in_two_parts}) {
    const auto configs = parse_recordings(text).at(0).configs;
    REQUIRE(configs.size() == 4);
    CHECK(configs[0].config == "block=32 layout=row_major");
    CHECK(configs[0].time_us == 2500);
    CHECK(configs[1].outcome != Outcome::kOk);
    CHECK(configs[2].outcome != Outcome::kOk);
    CHECK(configs[3].config == "block=64 layout=1,2");
  }
  CHECK(parse_recordings(kClosed)[0].problem == "64,8");
}

TEST_CASE("replay keeps problems apart, and the later time of a config") {
  const auto recordings = parse_recordings(kCsv);
  REQUIRE(recordings.size() == 2);
  CHECK(recordings[0].configs.size() == 2);
  CHECK(replay(recordings[0], 2, 1).optimum_us == 4);
  CHECK(to_csv(parse_recordings(to_csv(recordings))) == to_csv(recordings));
  CHECK(to_csv(parse_recordings("A title,,\r\n,,\r\n" + to_csv(recordings))) == to_csv(recordings));
}

TEST_CASE("replay counts a failure against the budget") {
  const auto fractions = replay(parse_recordings(kCsv)[0], 1, 20).fractions;
  CHECK(std::ranges::min(fractions) == 0);
  CHECK(std::ranges::max(fractions) == 1);
}

TEST_CASE("replay names what is wrong with a recording") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no header row"},
      {"config,time_us\n", "no measurements"},
      {"{}", "no Kernel Tuner cache"},
      {replaced(kCsv, "ok,3", "ok,-3"), "row 3: time_us must be a time"},
      {replaced(kCsv, "ok,3", "ok,"), "row 3: a config that is ok needs a time_us"},
      {replaced(kCsv, "a=2", "a"), "row 4: expected NAME=VALUE"},
      {replaced(kCsv, "gpu,", std::string(20, ',')), "more than 16 columns"},
      {replaced(kClosed, R"("block": 64, )", ""), "entry 2 of the cache has no"},
      {replaced(kClosed, "2.5", "2.5.1"), "bad JSON at byte"},
      {replaced(kClosed, "2.5", std::string(100, '[')), "nests more than"},
      {gzip(kClosed).substr(0, 60), "cut short"}};
  for (const auto& [text, complaint] : cases) CHECK_THROWS_WITH(parse_recordings(text), has(complaint));
  CHECK_THROWS_WITH(gunzip(gzip(std::string(4 << 20, ' ')), 1 << 20), has("more than the limit of 1024 KiB"));
  CHECK_THROWS_WITH(replay(parse_recordings("config,outcome,time_us\na=1,fault,\n")[0], 1, 1),
                    has("every config failed"));
}

TEST_CASE("replay survives fuzzed recordings") {
  for (const std::string& sample : {kClosed, kUnclosed, kCsv, gzip(kClosed)}) {
    test::fuzz(sample, 3000, [](const std::string& text) {
      for (const Recording& recording : parse_recordings(text)) replay(recording, 20, 1);
    });
  }
}

TEST_CASE("replay starts warm from the history of the same problem") {
  auto recordings = parse_recordings(kCsv);
  const auto history = parse_recordings(replaced(kCsv, "ok,3", "ok,7"));
  warm_start(recordings[1], history);
  CHECK(recordings[1].configs[0].estimate_us == 7);
  CHECK_THROWS_WITH(warm_start(recordings[1], parse_recordings(kClosed)), has("none of its configs"));
  CHECK_THROWS_WITH(warm_start(recordings[1], parse_recordings(replaced(kCsv, "n=2", "n=3"))), has("not this one"));
}

TEST_CASE("replay runs on an export, also of configs that an edit has withdrawn") {
  const test::Sandbox sandbox;
  const Operation& gemm = test::gemm();
  {
    const Cache cache(sandbox.cache(), Cache::Mode::kWrite);
    cache.put_operation(gemm);
    for (const std::string text : {"m=1 n=64 k=64", "m=2 n=64 k=64"}) {
      const Problem problem = parse_problem(gemm, text);
      std::vector<Measurement> measurements{{"old", "nvrtc", "1", "gone", "unroll=3", {Outcome::kOk, 5}}};
      for (const Config& config : enumerate_configs(gemm, problem_values(gemm, problem, test::h100()))) {
        const std::size_t place = measurements.size();
        if (place > 30) break;
        measurements.push_back({std::to_string(place),
                                "nvrtc",
                                gemm.revision,
                                template_of(gemm, config).name,
                                config_text(gemm, config),
                                {Outcome::kOk, 100. / static_cast<double>(place)}});
      }
      cache.put_measurements({test::h100(), "gemm", problem_text(gemm, problem)}, measurements);
    }
  }
  sandbox.run("warptune export --measurements -o all.csv.gz && warptune export --measurements gemm m=2 > one.csv");
  CHECK(is_gzip(sandbox.read("all.csv.gz")));
  const Json result = sandbox.run("warptune replay all.csv.gz --budget 30 --seeds 3 --json").json();
  CHECK(result["fraction_of_optimum"] == 1);
  CHECK(result["spaces"].size() == 4);
  CHECK(parse_recordings(sandbox.read("one.csv")).size() == 2);
  CHECK_THAT(sandbox.run("warptune replay one.csv").out, has("fraction_of_optimum 1.0000"));

  CHECK_THAT(sandbox.shell("warptune export --measurements m=3").err, has("no measurements of"));
  CHECK_THAT(sandbox.shell("warptune export --measurements --json").err, has("only CSV"));
  CHECK_THAT(sandbox.shell("warptune export --measurements --format csv -o cache.db").err, has("being exported"));
  CHECK_THAT(sandbox.shell("warptune replay one.csv --budget 0").err, has("--budget"));
  CHECK_THAT(sandbox.shell("warptune replay").err, has("name one recording"));
}

}  // namespace
}  // namespace wt
