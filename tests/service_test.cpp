// The parts of the service that need neither a socket nor a GPU. tests/service/ runs the whole.
#include <rapidcheck.h>

#include <future>
#include <random>
#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "cache/merge.hpp"
#include "runtime/miss_counter.hpp"
#include "runtime/swappable.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/fixtures.hpp"
#include "tuner/harness.hpp"
#include "tuner/sharing.hpp"
#include "workloads/shape_file.hpp"
#include "workloads/shard.hpp"

namespace wt::test {
namespace {

class GemmMisses {
 public:
  void miss(std::int64_t m, bool is_captured = false) {
    call_[slot::dimension(0)] = m;
    counter.count(counter.fetch(source_, call_), source_, call_, is_captured);
  }

  [[nodiscard]] std::int64_t calls_of(std::int64_t m) const {
    for (const ShapeRow& row : counter.rows()) {
      if (row.problem.starts_with(fmt::format("m={} ", m))) return row.calls;
    }
    return 0;
  }

  MissCounter counter;

 private:
  Problem problem_ = parse_problem(gemm(), "m=1 n=64 k=128 dtype=fp8");
  const MissSource& source_ = MissSource::of(gemm(), problem_.options);
  Values call_ = problem_values(gemm(), problem_, h100());
};

TEST_CASE("the record of misses is a workload") {
  GemmMisses misses;
  const std::size_t allocations = allocations_so_far();
  for (const int m : {5, 9, 5, 5}) misses.miss(m);
  misses.miss(7, true);
  CHECK(allocations_so_far() == allocations);

  const Sandbox box;
  box.write("misses.csv", shapes_csv(misses.counter.rows()));
  std::string read;
  for (const Json& shape : box.run("warptune shapes --shapes misses.csv --json").json()) {
    CHECK(shape["problem"]["dtype"] == "fp8");
    read += fmt::format("{}x{} ", shape["problem"]["m"].dump(), shape["calls"].dump());
  }
  CHECK(read == "7x100000 5x3 9x1 ");
}

TEST_CASE("one record holds the misses of every built-in operation") {
  MissCounter counter;
  for (const std::string& name : builtin_operation_names()) {
    const OperationPtr operation = load_operation(name);
    const Problem problem = parse_problem(*operation, "", Missing::kIsExample);
    const Values call = problem_values(*operation, problem, h100());
    const MissSource& source = MissSource::of(*operation, problem.options);
    counter.count(counter.fetch(source, call), source, call, false);
  }
  Workload workload;
  add_shape_file(workload, shapes_csv(counter.rows()));
  CHECK(workload.shapes().size() == builtin_operation_names().size());
  for (const Shape& shape : workload.shapes())
    CHECK(shape.problem == parse_problem(*shape.operation, "", Missing::kIsExample));
}

TEST_CASE("frequent misses keep or win their place among a million rare ones") {
  GemmMisses misses;
  for (std::int64_t i = 0; i < 1'000'000; ++i) {
    misses.miss(100 + i);
    if (i % 100 == 0) misses.miss(1);
    if (i % 100 == 0 && i > 500'000) misses.miss(2);
    if (i == 500'000) misses.miss(3, true);
  }
  CHECK(misses.counter.rows().size() == MissCounter::kCapacity);
  CHECK(misses.calls_of(1) == 10'000);
  CHECK(misses.calls_of(2) > 4'500);
  CHECK(misses.calls_of(3) == MissCounter::kCapturedCalls);
}

TEST_CASE("shapes that no longer miss give way after a reload") {
  GemmMisses misses;
  for (std::int64_t m = 100; m < 50'000; ++m) misses.miss(m, true);
  misses.counter.age();
  for (int i = 0; i < 200; ++i) misses.miss(1);
  CHECK(misses.calls_of(1) > 100);
}

TEST_CASE("a value is never used after it has been swapped out") {
  struct Value {
    std::atomic<int> number;
    ~Value() { number = -1; }
  };
  Swappable<Value> value(std::unique_ptr<const Value>(new Value{0}));
  constexpr int kLast = 500;
  const auto follow = [&] {
    for (int seen = 0; seen != kLast;) {
      const int next = value.use([](const Value& current) {
        std::this_thread::sleep_for(std::chrono::microseconds(10));
        return current.number.load();
      });
      if (next < seen) return false;
      seen = next;
    }
    return true;
  };
  auto first = std::async(std::launch::async, follow);
  auto second = std::async(std::launch::async, follow);
  for (int i = 1; i <= kLast; ++i) {
    value.replace(std::unique_ptr<const Value>(new Value{i}));
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  CHECK((first.get() && second.get()));
}

TEST_CASE("the harness compiles with its watch for other processes") {
  for (const int arch : {80, 90}) CHECK(compile(harness_job(arch)).image.find(".text.watch") != std::string::npos);
}

TEST_CASE("a table changes its version only when it is reloaded") {
  const Sandbox box;
  box.copy_operation("axpy");
  box.run("warptune tune ./axpy n=8 --gpu h100 && warptune export -o table.db");
  const warptune::Table table(box.path("table.db"));
  const warptune::Operation prepared = table.prepare("axpy");
  const std::string first = table.version();
  CHECK(warptune::Table(box.cache()).version() == first);

  box.run(fmt::format("mkdir table.db.versions && cp table.db table.db.versions/{}.db", first));
  box.run("warptune tune ./axpy n=9 --gpu h100 && warptune export -o table.db");
  CHECK(table.version() == first);
  table.reload();
  const std::string second = table.version();
  CHECK(second != first);
  table.reload(first);
  CHECK(table.version() == first);

  CHECK_THROWS_WITH(table.reload("0123456789abcdef"), has("has version " + second));
  CHECK_THROWS_WITH(table.reload("../cache"), has("16 hexadecimal digits"));
  box.write("table.db", "damaged");
  CHECK_THROWS_WITH(table.reload(), has("table.db"));
  CHECK(table.version() == first);
  CHECK_THROWS_WITH(warptune::record_misses(box.path("table.db/misses")), has("cannot record misses"));
}

std::string shard_in(const char* text, const std::map<std::string, const char*>& variables) {
  const Shard shard =
      parse_shard(text, [&](const char* name) { return variables.contains(name) ? variables.at(name) : nullptr; });
  return fmt::format("{}/{} {}/{}", shard.index, shard.count, shard.local_index, shard.local_count);
}

TEST_CASE("a shard comes from the command line or the scheduler") {
  CHECK(shard_in("2/3", {{"PMI_RANK", "0"}, {"PMI_SIZE", "9"}}) == "2/3 0/1");
  CHECK(shard_in("auto", {{"PMI_RANK", "5"}, {"PMI_SIZE", "8"}, {"MPI_LOCALRANKID", "1"}, {"MPI_LOCALNRANKS", "4"}}) ==
        "5/8 1/4");
  CHECK(shard_in("auto", {{"OMPI_COMM_WORLD_RANK", "3"},
                          {"OMPI_COMM_WORLD_SIZE", "4"},
                          {"SLURM_PROCID", "0"},
                          {"SLURM_STEP_NUM_TASKS", "2"}}) == "3/4 0/1");
  CHECK(shard_in("auto", {{"SLURM_ARRAY_TASK_ID", "2"},
                          {"SLURM_ARRAY_TASK_COUNT", "3"},
                          {"SLURM_ARRAY_TASK_MAX", "2"},
                          {"SLURM_PROCID", "1"},
                          {"SLURM_STEP_NUM_TASKS", "2"}}) == "5/6 0/1");
  CHECK(shard_in("auto/4", {{"JOB_COMPLETION_INDEX", "3"}}) == "3/4 0/1");

  const std::map<std::string, const char*> rerun{
      {"SLURM_ARRAY_TASK_ID", "3"}, {"SLURM_ARRAY_TASK_COUNT", "1"}, {"SLURM_ARRAY_TASK_MAX", "3"}};
  CHECK(shard_in("auto/8", rerun) == "3/8 0/1");
  CHECK_THROWS_WITH(shard_in("auto", rerun), has("auto/N"));
  CHECK_THROWS_WITH(shard_in("auto", {{"JOB_COMPLETION_INDEX", "0"}}), has("auto/N"));
  CHECK_THROWS_WITH(shard_in("auto/4", {{"PMI_RANK", "0"}, {"PMI_SIZE", "2"}}), has("2 tasks were started"));
  CHECK_THROWS_WITH(shard_in("auto", {{"SLURM_PROCID", "0"}}), has("found no rank"));
  CHECK_THROWS_WITH(shard_in("4/4", {}), has("from 0 to 3"));
  for (const char* text : {"1", "0/0", "-1/2", "a/2", "/2", "1/", "1/2/3"}) CHECK_THROWS_AS(shard_in(text, {}), Error);

  CHECK(Sharing{.local_rank = 1, .local_ranks = 2}.own_among({0, 1, 2, 3}) == std::vector{1, 3});
  CHECK(Sharing{.local_rank = 3, .local_ranks = 4}.own_among({4, 6}) == std::vector{6});
}

TEST_CASE("shards cover a workload once and evenly in whatever order it comes") {
  const OperationPtr axpy = load_operation("tests/ops/axpy");
  CHECK(rc::check([&](const std::map<std::uint16_t, std::uint8_t>& calls_by_size, unsigned seed) {
    std::vector<Shape> shapes;
    shapes.reserve(calls_by_size.size());
    for (const auto [n, calls] : calls_by_size) shapes.push_back({axpy, Problem{{n}}, calls % 3});
    std::minstd_rand random(seed);
    const std::int64_t count = 1 + seed % 9;
    std::multiset<Problem> covered;
    for (std::int64_t index = 0; index < count; ++index) {
      std::ranges::shuffle(shapes, random);
      const std::vector<Shape> own = shapes_of_shard(shapes, {index, count});
      RC_ASSERT(std::ssize(own) <= std::ssize(shapes) / count + 1);
      for (const Shape& shape : own) covered.insert(shape.problem);
    }
    for (const Shape& shape : shapes) RC_ASSERT(covered.count(shape.problem) == 1U);
  }));
}

TEST_CASE("measurements merge alike in any order and twice") {
  const Sandbox box;
  const ProblemKey key{h100(), "axpy", "n=1"};
  const auto file_of = [&](const Verdict& first, const Verdict& second) {
    return MeasuredProblems{
        {key, {{"a", "nvrtc", "1", "axpy", "threads=64", first}, {"b", "nvrtc", "1", "axpy", "threads=128", second}}}};
  };
  const std::array files{file_of({Outcome::kOk, 3}, {Outcome::kOk, 1}),
                         file_of({Outcome::kOk, 2}, {Outcome::kFault, 0, "x"}),
                         file_of({Outcome::kOk, 4}, {Outcome::kWrong, 0, "y"})};
  std::array order{0, 1, 2};
  do {
    const Cache cache(box.path(fmt::format("{}.db", fmt::join(order, ""))), Cache::Mode::kWrite);
    for (const int file : {order[0], order[1], order[2], order[0]}) merge_measurements(cache, files[file]);
    const std::vector<Measurement> merged = cache.measurements(key);
    REQUIRE(merged.size() == 2);
    CHECK(merged[0].verdict.time_us == 2);
    CHECK(merged[1].verdict.outcome == Outcome::kWrong);
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace wt::test
