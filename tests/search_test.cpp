#include "tuner/search.hpp"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <set>

#include "base/error.hpp"
#include "kernels/prelude.hpp"
#include "tests/support/fixtures.hpp"
#include "tuner/replay.hpp"
#include "tuner/schedule.hpp"
#include "tuner/search_space.hpp"

namespace wt {
namespace {

// Every combination of `width` parameters that are each 1, 2, 4, ..., 128.
SearchSpace grid(std::size_t width) {
  SearchSpace space{.width = width};
  for (std::size_t row = 0; row < std::size_t{1} << 3 * width; ++row) {
    for (std::size_t i = 0; i < width; ++i) space.features.push_back(static_cast<float>(1 << (row >> 3 * i & 7)));
  }
  return space;
}

// Has its least value, 1, where every parameter is 32.
double bowl(const SearchSpace& space, std::size_t candidate) {
  double time = 1;
  for (std::size_t i = 0; i < space.width; ++i)
    time += std::abs(std::log2(space.features[candidate * space.width + i]) - 5);
  return time;
}

using Measure = std::function<std::optional<double>(std::size_t)>;

// The proposals of one search, whose times come back `lag` proposals late.
std::vector<std::size_t> run_search(const SearchSpace& space, std::size_t budget, const Measure& measure,
                                    std::size_t lag = 0, std::uint64_t seed = 1) {
  Search search(space, budget, seed);
  std::vector<std::size_t> proposals;
  while (proposals.size() < budget) {
    const auto candidate = search.propose();
    if (!candidate) break;
    proposals.push_back(*candidate);
    if (proposals.size() <= lag) continue;
    const std::size_t oldest = proposals[proposals.size() - 1 - lag];
    search.observe(oldest, measure(oldest));
  }
  return proposals;
}

bool finds_bottom(const SearchSpace& space, const std::vector<std::size_t>& proposals) {
  return std::ranges::any_of(proposals, [&](std::size_t candidate) { return bowl(space, candidate) == 1; });
}

TEST_CASE("search proposes every candidate once, whatever comes back") {
  const SearchSpace space = grid(3);
  const std::vector<Measure> measures{[&](std::size_t candidate) { return bowl(space, candidate); },
                                      [](std::size_t) { return 1.; }, [](std::size_t) { return std::nullopt; }};
  for (const Measure& measure : measures) {
    for (const std::size_t budget : {space.size() - 1, space.size() + 1}) {
      const auto proposals = run_search(space, budget, measure, 7);
      CHECK(proposals.size() == std::min(budget, space.size()));
      CHECK(std::set(proposals.begin(), proposals.end()).size() == proposals.size());
    }
  }
  CHECK(!Search({}, 10, 1).propose());
  CHECK(run_search({.width = 1, .features = std::vector<float>(30)}, 40, measures[1]).size() == 30);
}

TEST_CASE("search leaves out what was claimed or observed, and learns from it") {
  const SearchSpace space = grid(4);
  Search search(space, 1000, 1);
  CHECK(search.claim(1));
  CHECK(!search.claim(1));
  for (std::size_t candidate = 0; candidate < space.size(); candidate += 7)
    search.observe(candidate, bowl(space, candidate));
  const std::size_t next = search.propose().value_or(0);
  CHECK(next % 7 != 0);
  CHECK(bowl(space, next) <= 3);
}

TEST_CASE("search repeats itself for a seed, and a larger budget only goes on") {
  const SearchSpace space = grid(4);
  const Measure measure = [&](std::size_t candidate) { return bowl(space, candidate); };
  const auto shorter = run_search(space, 40, measure);
  CHECK(std::equal(shorter.begin(), shorter.end(), run_search(space, 80, measure).begin()));
  CHECK(shorter != run_search(space, 40, measure, 0, 2));
}

TEST_CASE("search finds an optimum at the edge of failures, with many proposals out") {
  const SearchSpace space = grid(4);
  const Measure measure = [&](std::size_t candidate) {
    const bool is_too_large = space.features[candidate * 4] * space.features[candidate * 4 + 1] > 32 * 32;
    return is_too_large ? std::nullopt : std::optional(bowl(space, candidate));
  };
  CHECK(finds_bottom(space, run_search(space, 80, measure)));
  CHECK(finds_bottom(space, run_search(space, 150, measure, 16)));
}

TEST_CASE("search starts from a good prior and overrules a bad one") {
  SearchSpace space = grid(4);
  const Measure measure = [&](std::size_t candidate) { return bowl(space, candidate); };
  for (std::size_t i = 0; i < space.size(); ++i) space.prior.push_back(static_cast<float>(bowl(space, i)));
  CHECK(finds_bottom(space, run_search(space, 15, measure)));
  for (float& guess : space.prior) guess = 1 / guess;
  CHECK(finds_bottom(space, run_search(space, 100, measure)));
}

TEST_CASE("search tries even the smallest template") {
  SearchSpace space = grid(4);
  space.families.resize(space.size());
  space.families[1234] = 1;
  const auto proposals = run_search(space, 4, [](std::size_t) { return 1.; });
  CHECK(std::ranges::count(proposals, 1234) == 1);
}

TEST_CASE("search passes over a template that cannot win until the others fall short") {
  SearchSpace space = grid(4);
  for (std::size_t i = 0; i < space.size(); ++i) {
    space.families.push_back(i % 2);
    space.prior.push_back(i % 2 == 0 ? 10 : 20);
  }
  const auto odd_proposals = [&](double time) {
    return std::ranges::count_if(run_search(space, 40, [&](std::size_t) { return time; }),
                                 [](std::size_t candidate) { return candidate % 2 == 1; });
  };
  CHECK(odd_proposals(11) == 0);
  CHECK(odd_proposals(25) > 0);
}

// A run on a recording, with 16 compilers and 2 ms for each time.
struct SimulatedRun {
  double best_us = INFINITY;
  std::size_t measured = 0;
  std::size_t cubins = 0;

  SimulatedRun(const Recording& recording, const Effort& effort, double compile_seconds, std::uint64_t seed) {
    const SearchSpace space = describe_recording(recording);
    Search search(space, 0, seed);
    for (std::size_t i = 0; i < space.size(); ++i) search.set_compile_seconds(i, compile_seconds);
    Schedule schedule(search, effort);
    std::multimap<double, std::size_t> compiling;  // by the time when it ends
    std::set<std::uint32_t> compiled;
    double now = 0;
    const auto start = [&] {
      const auto next = compiling.size() < 16 ? schedule.next_to_compile() : std::nullopt;
      if (next) compiling.emplace(now + compile_seconds, *next);
      return next.has_value();
    };
    while (true) {
      for (; !compiling.empty() && compiling.begin()->first <= now; compiling.erase(compiling.begin()), ++cubins) {
        REQUIRE(compiled.insert(space.groups[compiling.begin()->second]).second);
        schedule.compiled(compiling.begin()->second);
      }
      if (const auto next = schedule.next_to_measure()) {
        REQUIRE(compiled.contains(space.groups[*next]));
        start();
        now += 0.002;
        ++measured;
        search.observe(*next, recording.configs[*next].time_us);
        best_us = std::min(best_us, recording.configs[*next].time_us);
        schedule.note_best(best_us);
        continue;
      }
      while (start()) {
      }
      if (compiling.empty()) break;
      now = compiling.begin()->first;
    }
  }
};

TEST_CASE("a search with patience stops once it gains nothing more") {
  const Recording recording = read_recordings("tests/data/spaces/gemm_h100_m16_n8192_k8192_fp8.csv.gz")[0];
  const SimulatedRun run(recording, {600, 24, true, 64}, 0.5, 1);
  CHECK(run.measured < 500);
  CHECK(run.cubins == 48);
  CHECK(run.best_us <= 1.02 * std::ranges::min(recording.configs, {}, &RecordedConfig::time_us).time_us);
}

TEST_CASE("search spends both budgets and comes within 2% even with slow compilers") {
  const Recording recording = read_recordings("tests/data/spaces/gemm_h100_m64_n4096_k4096_bf16.csv.gz")[0];
  const double optimum_us = std::ranges::min(recording.configs, {}, &RecordedConfig::time_us).time_us;
  for (const double seconds : {0.5, 1.5}) {
    const SimulatedRun run(recording, {600, 30, true}, seconds, 1);
    CHECK(run.measured == 600);
    CHECK(static_cast<double>(run.cubins) == 30 / seconds);
    CHECK(run.best_us <= 1.02 * optimum_us);
  }
  // With a cubin for each config, only a budget that was asked for outlasts the compilers'.
  Recording unshared = recording;
  for (RecordedConfig& recorded : unshared.configs) recorded.cubin = recorded.config;
  CHECK(SimulatedRun(unshared, {50, 10, true}, 0.5, 1).measured == 20);
  CHECK(SimulatedRun(unshared, {50, 10, false}, 0.5, 1).measured == 50);
}

TEST_CASE("search sees which configs share a cubin, and their estimates") {
  const OperationPtr operation =
      test::edited(*load_operation("tests/ops/axpy"), "op.toml", "parameters = {",
                   "estimate_ns = \"threads * 1000\"\nparameters = { unroll = { values = [1, 2, 3] },");
  const Values values = problem_values(*operation, parse_problem(*operation, "n=4096"), test::h100());
  const auto configs = enumerate_configs(*operation, values);
  const SearchSpace space = describe_configs(*operation, values, configs);
  REQUIRE(space.size() == configs.size());
  std::map<std::string, std::uint32_t> groups;
  for (std::size_t i = 0; i < configs.size(); ++i) {
    const Values configured = with_parameters(configs[i], values);
    const std::string key = compile_job(*operation, operation->templates[0], configured).key;
    CHECK(groups.try_emplace(key, groups.size()).first->second == space.groups[i]);
    CHECK(config_text(*operation, configs[i]).find(fmt::format("threads={}", space.prior[i])) != std::string::npos);
  }
  CHECK(groups.size() < configs.size());
}

TEST_CASE("search comes within 2% on recorded H100 gemm spaces") {
  for (const auto& file : fs::directory_iterator("tests/data/spaces")) {
    CAPTURE(file.path());
    CHECK(replay(read_recordings(file.path())[0], 100, 9).median() >= 0.98);
  }
}

TEST_CASE("search costs little beside measuring") {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  test::skip("a sanitizer's times say nothing");
#endif
  const Recording recording = read_recordings("tests/data/spaces/gemm_h100_m64_n4096_k4096_bf16.csv.gz")[0];
  const SearchSpace space = describe_recording(recording);
  for (const std::size_t budget : {std::size_t{300}, space.size()}) {
    const std::clock_t start = std::clock();
    run_search(space, budget, [&](std::size_t candidate) { return recording.configs[candidate].time_us; });
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    CAPTURE(budget);
    CHECK(seconds < 5);  // with room for a build under sanitizers
  }
}

TEST_CASE("search meets its targets on Kernel Tuner's recordings") {
  const fs::path folder = "../shared/data/spaces";
  if (!fs::is_directory(folder)) test::skip("the recordings of the Benchmark Hub are not here");
  double at_50 = 0;
  double at_100 = 0;
  for (const std::string name : {"convolution_A100", "convolution_A4000", "gemm_RTX_3090"}) {
    const Recording recording = read_recordings(folder / (name + ".json.gz"))[0];
    // A run either finds a lone optimum or does not, so the median of a few seeds is close to a coin's toss.
    at_50 += replay(recording, 50, 200).median() / 3;
    at_100 += replay(recording, 100, 20).median() / 3;
  }
  CHECK(at_50 >= 0.89);
  CHECK(at_100 >= 0.98);
}

}  // namespace
}  // namespace wt
