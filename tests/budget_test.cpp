#include "tuner/budget.hpp"

#include <algorithm>
#include <cmath>

#include "tests/support/catch.hpp"
#include "tuner/paired_times.hpp"
#include "tuner/work_list.hpp"

namespace wt::test {
namespace {

std::vector<Task> tasks_called(std::initializer_list<std::int64_t> counts) {
  std::vector<Task> tasks;
  for (const std::int64_t calls : counts) tasks.push_back({nullptr, {}, calls});
  return tasks;
}

TEST_CASE("call counts weight the evaluations within bounds") {
  const auto tasks = tasks_called({1, 25, 100, 400, 1'000'000});
  const Budget budget(tasks, 200, std::nullopt);
  std::vector<std::size_t> shares;
  shares.reserve(tasks.size());
  for (const Task& task : tasks) shares.push_back(budget.evaluations(task));
  CHECK(shares == std::vector<std::size_t>{50, 100, 200, 400, 800});
}

TEST_CASE("time that one problem leaves goes to the others") {
  const auto tasks = tasks_called({1, 1, 1, 1});
  const auto start = std::chrono::steady_clock::now();
  Budget budget(tasks, Budget::kUnlimited, 12'000.);
  for (const Task& task : tasks) budget.expect(task);
  const auto minutes = [&](std::size_t gpus) {
    return std::chrono::floor<std::chrono::minutes>(budget.take(tasks[0], gpus, start).until.value_or(start) - start)
        .count();
  };
  CHECK(minutes(1) == 50);
  CHECK(minutes(1) == 66);
  CHECK(minutes(2) == 200);
}

TEST_CASE("problems that are tuned side by side are of different families while there are such") {
  const OperationPtr operation = load_operation("gemm");
  WorkList list;
  for (const Problem& problem : parse_problems(*operation, "n=64,128 m=1,2,3 k=64")) list.add({operation, problem});
  CHECK(list.take() == 0U);
  CHECK(list.take() == 3U);
  list.finish(3);
  CHECK(list.take() == 4U);
  for (const std::size_t place : {1, 2, 5}) CHECK(list.take() == place);
  CHECK(!list.take());
}

TEST_CASE("a lone problem gets more evaluations and later ones fewer compilers") {
  const auto tasks = tasks_called({1, 1, 1, 1});
  const auto take = [&](Budget& budget) { return budget.take(tasks[0], 1, std::chrono::steady_clock::now()); };
  Budget lone(tasks, std::nullopt, std::nullopt);
  lone.expect(tasks[0]);
  CHECK(take(lone).effort.evaluations == 600);

  Budget shared(tasks, std::nullopt, std::nullopt);
  for (const Task& task : tasks) shared.expect(task);
  const Effort first = take(shared).effort;
  CHECK(first.evaluations == 200);
  CHECK(take(shared).effort.compiler_seconds < first.compiler_seconds);
}

TEST_CASE("arms that differ by 2% are told apart under a clock that steps by 12%") {
  constexpr std::size_t kArms = 8;
  std::minstd_rand random(GENERATE(1, 2, 3, 4, 5));
  std::normal_distribution<double> noise(1, 0.003);
  std::array<std::size_t, kArms> order{0, 1, 2, 3, 4, 5, 6, 7};
  const auto true_us = [](std::size_t arm) { return 100 * std::pow(1.02, arm); };
  std::vector<Sample> samples;
  bool is_slow = false;
  for (int round = 0; round < 20; ++round) {
    std::ranges::shuffle(order, random);
    for (const std::size_t arm : order) {
      is_slow ^= random() % 5 == 0;
      samples.push_back({arm, true_us(arm) * noise(random) * (is_slow ? 1.12 : 1)});
    }
  }
  const PairedTimes times = fit_paired_times(samples, kArms);
  for (std::size_t arm = 1; arm < kArms; ++arm) CHECK(std::abs(times.us[arm] / times.us[arm - 1] - 1.02) < 0.007);
  CHECK(times.error > 0.003);
}

}  // namespace
}  // namespace wt::test
