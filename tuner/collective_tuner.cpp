#include "tuner/collective_tuner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/selector.hpp"
#include "tuner/rank_bench.hpp"

namespace wt {
namespace {

// What rank 0 asks of all ranks next. With no configs, the search is over.
struct Order {
  std::size_t configs = 0;
  int rounds = 0;
  double guess_us = 0;
};

struct Decision {
  Config config;
  double time_us, default_us, baseline_us;
};

std::string tasks_text(const std::vector<Task>& tasks) {
  std::string text;
  for (const Task& task : tasks)
    text += fmt::format("{} {} {}\n", task.operation->name, task.operation->revision,
                        problem_text(*task.operation, task.problem));
  return text;
}

// The ranks of a host take its GPUs in turn.
Gpu take_gpu(const Ranks& ranks) {
  const auto hosts = ranks.gather(host_identity());
  const std::size_t local_rank = std::count(hosts.begin(), hosts.begin() + ranks.rank, hosts[ranks.rank]);
  Gpu gpu;
  ranks.demand([&] {
    const std::vector<Gpu> gpus = in_context("found no GPU, and --gpu names none to build a table for", local_gpus);
    const auto ordinal = static_cast<int>(local_rank % gpus.size());
    use_device(ordinal);
    gpu = gpus[ordinal];
  });
  return gpu;
}

}  // namespace

CollectiveTuner::CollectiveTuner(const Ranks& ranks, Store& store, const Table& table, const std::vector<Task>& tasks,
                                 TuneSettings settings)
    : ranks_(ranks), store_(store), table_(table), settings_(std::move(settings)) {
  require_agreement(ranks, "shapes, options or operations", tasks_text(tasks));
  require_agreement(ranks, "tables", collective_winners_text(table));
  gpu_ = take_gpu(ranks);
  GroupSettings wanted{.bytes = 1, .timeout = settings_.deadline};
  for (const Task& task : tasks) {
    const Collective collective = task.operation->collective.value_or(Collective());
    const Problem problem = with_group(*task.operation, task.problem, {ranks.count});
    const Values values = problem_values(*task.operation, problem, gpu_);
    wanted.bytes = std::max(wanted.bytes, collective.bytes(values));
    wanted.uses_nccl |= collective.uses_nccl(values) != 0;
  }
  group_.emplace(ranks, wanted, table);
  const Cubin cubin = shared_cubin(harness_job(gpu_.arch));
  ranks.demand([&] { harness_.emplace(cubin); });
}

Cubin CollectiveTuner::shared_cubin(const CompileJob& job) const {
  std::string image;
  ranks_.demand([&] { image = ranks_.rank == 0 ? store_.cubin(job).get().image : ""; });
  return {.image = ranks_.all_gather(image)[0]};
}

std::vector<Config> CollectiveTuner::incumbents(const Operation& operation, const Problem& problem,
                                                const Values& values) const {
  std::vector<Config> configs;
  for (const Winner* winner : winners_for(table_.winners, operation, problem.options, gpu_)) {
    try {
      if (winner->is_fallback) continue;
      // A winner under another version of NCCL is as good a start.
      if (with_group(operation, parse_problem(operation, winner->problem), group_->options()) == problem)
        configs.push_back(parse_config(operation, winner->template_name, winner->config, &values));
    } catch (const Error&) {
      continue;  // it is no longer offered
    }
  }
  return configs;
}

CollectiveTuner::Tuned CollectiveTuner::tune(const Task& task) {
  const Operation& operation = *task.operation;
  const Problem problem = with_group(operation, task.problem, group_->options());
  check_problem(operation, problem, gpu_);
  const Values values = problem_values(operation, problem, gpu_);
  RankBench bench(ranks_, *group_, *harness_, operation, values,
                  shared_cubin(compile_job(operation, operation.reference, values)));

  // The other ranks pass nothing, and get what rank 0 passed.
  const auto measure = [&](const std::vector<Config>& configs, int rounds, double guess_us) {
    const Order order = ranks_.gather(Order{configs.size(), rounds, guess_us})[0];
    std::vector<RankBench::Arm> arms;
    for (std::size_t i = 0; i < order.configs; ++i) {
      const Config config = ranks_.gather(configs.empty() ? Config() : configs[i])[0];
      arms.push_back({config, shared_cubin(compile_job(operation, config, values))});
    }
    return arms.empty() ? std::vector<Verdict>() : bench.measure(arms, order.rounds, order.guess_us);
  };
  const auto judge = [&](const std::vector<Config>& configs, int rounds, double guess_us) {
    check_interrupt();
    const auto failure =
        configs.size() == 1 ? compile_failure(store_.cubin(operation, configs[0], values)) : std::nullopt;
    return failure ? std::vector{*failure} : measure(configs, rounds, guess_us);
  };

  CollectiveResult result;
  Decision decision{};
  if (ranks_.rank == 0) {
    store_.compile_fallback(operation, gpu_, problem.options);
    result = search_routes(
        operation, values, incumbents(operation, problem, values), settings_,
        [&](const Config& config) { store_.cubin(operation, config, values); }, judge);
    decision = {result.routes[result.best].config, result.routes[result.best].time_us, result.default_us,
                result.routes[operation.collective.value_or(Collective()).baseline_route].time_us};
  }
  while (!measure({}, 0, 0).empty()) continue;
  decision = ranks_.gather(decision)[0];

  ResolvedWinner winner = make_winner(operation, gpu_, problem, decision.config);
  winner.record.origin = Origin::kMeasured;
  winner.record.time_us = decision.time_us;
  winner.record.default_us = decision.default_us;
  winner.record.baseline_us = decision.baseline_us;
  ranks_.demand([&] {
    store_.save({gpu_, operation.name, winner.record.problem}, result.measurements);
    store_.install(operation, {winner}, Store::Merge::kReplace);
  });
  return {winner, result};
}

}  // namespace wt
