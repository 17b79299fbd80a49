#include "base/error.hpp"
#include "cache/json.hpp"
#include "kernels/config_pattern.hpp"
#include "tools/collective.hpp"
#include "tools/command.hpp"
#include "tools/text_table.hpp"
#include "tools/workload.hpp"
#include "tuner/coordinator.hpp"

namespace wt {
namespace {

Shard read_shard(const Invocation& invocation) {
  const auto text = invocation.text("shard");
  return text ? in_context("--shard", [&] { return parse_shard(*text, std::getenv); }) : Shard();
}

// Shards on different machines must not write one file unless its file system has working locks.
fs::path cache_of(const Invocation& invocation, const Shard& shard) {
  constexpr std::string_view kMark = "{shard}";
  std::string path = invocation.cache_path();
  for (std::size_t at = path.find(kMark); at != std::string::npos; at = path.find(kMark))
    path.replace(at, kMark.size(), std::to_string(shard.index));
  return path;
}

TuneSettings read_settings(const Invocation& invocation, const Shard& shard) {
  TuneSettings settings;
  if (invocation.has("exhaustive") && invocation.has("budget")) reject("give --budget or --exhaustive, not both");
  if (invocation.text("budget").value_or("").ends_with('s')) {
    settings.seconds = invocation.seconds("budget");
  } else if (const auto evaluations = invocation.integer("budget", 1, 1'000'000)) {
    settings.evaluations = *evaluations;
  }
  if (settings.seconds || invocation.has("exhaustive")) settings.evaluations = Budget::kUnlimited;
  if (const auto deadline = invocation.seconds("deadline")) settings.deadline = Seconds(*deadline);
  settings.uses_shipped = !invocation.has("no-shipped");
  settings.times_baseline = !invocation.has("no-baseline");
  settings.library_competes = settings.times_baseline && !invocation.has("no-library");
  settings.only = invocation.text("only");
  settings.sharing = {.waits_for_idle = invocation.has("when-idle"),
                      .memory_bytes = invocation.gpu_memory_bytes().value_or(0),
                      .local_rank = static_cast<std::size_t>(shard.local_index),
                      .local_ranks = static_cast<std::size_t>(shard.local_count),
                      .takes_turns = shard.count > 1};
  return settings;
}

void print_table(const std::vector<TuneResult>& results) {
  std::string baseline = "baseline";
  for (const TuneResult& result : results) {
    if (const auto& peer = result.task.operation->baseline) baseline = peer->library;
  }
  TextTable table({"problem", "us", "rate", "of limit", "vs default", "vs " + baseline, "origin", "config"});
  for (const TuneResult& result : results) {
    if (!result.winner) continue;
    const Winner& winner = *result.winner;
    const double us = winner.least_us();
    const Roofline roofline(*result.task.operation, result.task.problem, winner.gpu, us);
    const std::string config = winner.template_name + " " + winner.config;
    table.add({title_of(result.task), time_cell(us), roofline.rate_cell(), roofline.share_cell(),
               speedup_cell(winner.default_us, us), speedup_cell(winner.baseline_us, us), name_of(winner.origin),
               winner.library.empty()
                   ? config
                   : fmt::format("{} (falls back to {}: {} us)", winner.library, config, time_cell(winner.time_us))});
  }
  table.print();
}

void print_json(const std::vector<TuneResult>& results) {
  Json rows = Json::array();
  for (const TuneResult& result : results) {
    const Operation& operation = *result.task.operation;
    Json row{{"op", operation.name}, {"problem", assignments_json(problem_text(operation, result.task.problem))}};
    if (result.winner) {
      row = winner_json(*result.winner);
      const Roofline roofline(operation, result.task.problem, result.winner->gpu, result.winner->least_us());
      if (roofline.share > 0)
        row.update({{"gbs", roofline.gbs}, {"tflops", roofline.tflops}, {"share_of_limit", roofline.share}});
    } else {
      row["error"] = result.error;
    }
    row.update({{"space", result.space}, {"measured", result.measured}, {"rejected", result.rejected}});
    rows.push_back(std::move(row));
  }
  fmt::print("{}", json_text(rows));
}

int tune(const Invocation& invocation) {
  const Shard shard = read_shard(invocation);
  const TuneSettings settings = read_settings(invocation, shard);
  const std::vector<Task> tasks = read_workload(invocation, shard);
  for (const Task& task : tasks) {
    if (settings.only) in_context("--only", [&] { parse_config_patterns(*task.operation, *settings.only); });
  }
  const int jobs = invocation.jobs();
  catch_interrupts();
  if (is_collective_run(invocation, tasks)) return tune_collectively(invocation, settings, tasks);
  Coordinator coordinator(invocation.text("gpu"), settings);
  if (settings.only && !coordinator.can_measure()) reject("--only needs a GPU to search on");
  Store store(cache_of(invocation, shard), jobs);
  if (!coordinator.can_measure()) {
    fmt::print(stderr, "There is no {} here, so nothing is measured: configs are shipped or predicted.\n",
               coordinator.gpu().name);
  }
  const std::vector<TuneResult> results = coordinator.run(store, tasks);

  (invocation.has("json") ? print_json : print_table)(results);
  int status = 0;
  for (const TuneResult& result : results) {
    if (!result.winner) {
      fmt::print(stderr, "warptune: {}: {}\n", title_of(result.task), result.error);
      status = 1;
    } else if (result.rejected > 0) {
      fmt::print(stderr, "{}: {} rejected; the first was {}\n", title_of(result.task), result.rejected,
                 result.first_rejection);
    }
  }
  return status;
}

}  // namespace

Command tune_command() {
  return {
      "tune", kWorkloadUsage, "Find and store the fastest correct config for each problem",
      with_workload_flags(
          {{"gpu", "NAME", "the target, such as h100; if it is not here, configs are shipped or predicted"},
           {"budget", "N|Ns", "candidates for each problem (default: 200 to 600), or seconds for the run, as in 30s"},
           {"exhaustive", nullptr, "measure every candidate"},
           {"deadline", "SECONDS", "for checking and timing one candidate (default: 10)"},
           {"no-shipped", nullptr, "ignore the measurements that come with warptune"},
           {"no-baseline", nullptr, "neither time the vendor's library beside the winner, nor let it compete"},
           {"no-library", nullptr, "time the vendor's library, but never choose it"},
           {"only", "PATTERNS", "search only these configs, such as 'decode split_k=2,4; general'"},
           {"shard", "I/N|auto", "tune one part of the workload; {shard} in the cache's name stands for I"},
           {"when-idle", nullptr, "time only while no other process uses the GPU"},
           {"gpu-memory", "MIB", "the most to take on each GPU"},
           kRendezvousFlag,
           kTimeoutFlag,
           kJobsFlag,
           kCacheFlag,
           kJsonFlag}),
      tune};
}

}  // namespace wt
