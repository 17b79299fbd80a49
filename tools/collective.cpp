#include "tools/collective.hpp"

#include <algorithm>
#include <condition_variable>
#include <thread>

#include "base/error.hpp"
#include "cache/json.hpp"
#include "tools/text_table.hpp"
#include "tuner/collective_tuner.hpp"
#include "tuner/coordinator.hpp"
#include "tuner/rendezvous.hpp"

namespace wt {
namespace {

// NCCL's calls and kernels wait for a lost rank without end, and only leaving the process is sure to stop them.
class Watchdog {
 public:
  explicit Watchdog(Seconds limit)
      : thread_([this, limit](const std::stop_token& stop) {
          std::unique_lock lock(mutex_);
          while (fed_.wait_for(lock, stop, limit, [&] { return std::exchange(is_fed_, false); })) continue;
          if (stop.stop_requested()) return;
          fmt::print(stderr, "warptune: timed out: the ranks have made no progress for {} s\n", limit.count());
          std::_Exit(1);
        }) {}

  void feed() {
    const std::lock_guard lock(mutex_);
    is_fed_ = true;
    fed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any fed_;
  bool is_fed_ = false;
  std::jthread thread_;
};

Json machine_json(const CollectiveTuner& tuner) {
  const Group& group = tuner.group();
  const int nccl = group.nccl().version();
  int driver_version = 0;
  WT_CUDA(cuDriverGetVersion(&driver_version));
  return {{"gpu", tuner.gpu().name},
          {"ranks", group.options().ranks},
          {"topology", kTopologyNames.at(static_cast<std::size_t>(group.options().topology))},
          {"warptune", WARPTUNE_VERSION},
          {"CUDA driver", fmt::format("{}.{}", driver_version / 1000, driver_version % 1000 / 10)},
          {"compiler", compiler_version()},
          {"NCCL", nccl > 0 ? fmt::format("{}.{}.{}", nccl / 10000, nccl / 100 % 100, nccl % 100) : ""},
          {"limit on peers", group.memory().obstacle()},
          {"limit on NCCL", group.nccl().obstacle()}};
}

void print_machine(const Json& machine) {
  std::string line;
  for (const auto& [name, value] : machine.items()) {
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (!text.empty()) line += fmt::format("{}{}: {}", line.empty() ? "" : "; ", name, text);
  }
  fmt::print("{}\n", line);
}

Json routes_json(const Operation& operation, const CollectiveTuner::Tuned& tuned) {
  const Winner& winner = tuned.winner.record;
  Json routes = Json::array();
  for (const RouteResult& route : tuned.result.routes) {
    Json& row = routes.emplace_back(Json{{"route", route.name}});
    if (route.time_us == 0) row["left_out"] = route.obstacle;
    if (route.time_us == 0) continue;
    row.update({{"time_us", route.time_us},
                {"tflops", Roofline(operation, tuned.winner.problem, winner.gpu, route.time_us).tflops},
                {"config", title_of(operation, route.config)}});
  }
  return routes;
}

void print_routes(const Operation& operation, const CollectiveTuner::Tuned& tuned) {
  const Winner& winner = tuned.winner.record;
  const std::string baseline = tuned.result.routes[operation.collective.value_or(Collective()).baseline_route].name;
  TextTable table({"route", "us", "TFLOP/s a rank", "vs " + baseline, "vs default", "", "config"});
  for (const Json& row : routes_json(operation, tuned)) {
    const double us = row.value("time_us", 0.);
    table.add({row["route"], time_cell(us), us > 0 ? fmt::format("{:.1f}", row.value("tflops", 0.)) : "",
               speedup_cell(winner.baseline_us, us), speedup_cell(winner.default_us, us),
               us > 0 && us == winner.time_us ? "winner" : "",
               row.value("config", "left out: " + row.value("left_out", ""))});
  }
  fmt::print("\n{}\n", title_of(operation, tuned.winner.problem));
  table.print();
  static_cast<void>(std::fflush(stdout));
  const auto is_rejected = [](const Measurement& one) { return one.verdict.outcome != Outcome::kOk; };
  const auto& all = tuned.result.measurements;
  if (const auto first = std::ranges::find_if(all, is_rejected); first != all.end()) {
    fmt::print(stderr, "{} rejected; the first was {} {}: {}\n", std::ranges::count_if(all, is_rejected),
               first->template_name, first->config, first->verdict.detail);
  }
}

}  // namespace

bool is_collective_run(const Invocation& invocation, const std::vector<Task>& tasks) {
  const auto count =
      std::ranges::count_if(tasks, [](const Task& task) { return task.operation->collective.has_value(); });
  if (count == 0 || (invocation.has("gpu") && !Coordinator(invocation.text("gpu"), {}).can_measure())) return false;
  if (count < std::ssize(tasks)) reject("collective operations are tuned apart from others; choose with --ops");
  for (const char* flag : {"shard", "when-idle", "gpu-memory"}) {
    if (invocation.has(flag)) reject("--{} is not for collective operations", flag);
  }
  if (invocation.text("budget").value_or("").ends_with('s'))
    reject("for a collective operation, --budget counts the candidates of each route");
  return true;
}

int tune_collectively(const Invocation& invocation, const TuneSettings& settings, const std::vector<Task>& tasks) {
  // Ranks on one GPU wait for each other, so their streams must not share a hardware queue. No thread runs yet.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  const Seconds timeout(invocation.seconds("timeout").value_or(120));
  Store store(invocation.cache_path(), invocation.jobs());
  const Table table = invocation.read_table();
  Watchdog watchdog(3 * timeout);
  Json rows = Json::array();

  const auto work = [&](const Ranks& unwatched, const std::vector<Task>& own) {
    const Ranks ranks{unwatched.rank, unwatched.count, [&](const std::string& bytes) {
                        watchdog.feed();
                        return unwatched.all_gather(bytes);
                      }};
    CollectiveTuner tuner(ranks, store, table, own, settings);
    if (ranks.rank == 0 && !invocation.has("json")) print_machine(machine_json(tuner));
    for (const Task& task : own) {
      const CollectiveTuner::Tuned tuned = tuner.tune(task);
      if (ranks.rank != 0) continue;
      if (!invocation.has("json")) print_routes(*task.operation, tuned);
      rows.push_back(winner_json(tuned.winner.record));
      rows.back().update({{"routes", routes_json(*task.operation, tuned)}, {"machine", machine_json(tuner)}});
    }
    ranks.meet();
  };

  std::map<int, std::vector<Task>> by_ranks;
  for (const Task& task : tasks) by_ranks[ranks_of(*task.operation, task.problem.options)].push_back(task);
  if (const auto task = launched_task(std::getenv); task && task->count > 1) {
    const int wanted = by_ranks.rbegin()->first;
    if (by_ranks.size() > 1 || (wanted != 1 && wanted != task->count))
      reject("{} ranks were started, so leave out ranks=", task->count);
    work(connect_ranks(*task, invocation.text("rendezvous"), timeout, std::getenv), tasks);
  } else {
    for (const auto& group : by_ranks)
      run_ranks_in_threads(group.first, [&](const Ranks& ranks) { work(ranks, group.second); });
  }
  if (invocation.has("json") && !rows.empty()) fmt::print("{}", json_text(rows));
  return 0;
}

}  // namespace wt
