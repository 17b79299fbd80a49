#include <cmath>

#include "base/error.hpp"
#include "cache/json.hpp"
#include "runtime/selector.hpp"
#include "tools/command.hpp"
#include "tools/lookup.hpp"
#include "tools/text_table.hpp"
#include "tools/workload.hpp"
#include "tuner/benchmark.hpp"
#include "tuner/progress.hpp"

namespace wt {
namespace {

std::vector<Task> read_tasks(const Invocation& invocation, const Table& table, const Gpu& gpu) {
  std::vector<Task> tasks;
  if (invocation.has("model") || invocation.has("shapes")) {
    tasks = read_workload(invocation);
    for (Task& task : tasks) {
      const auto stored = table.operations.find(task.operation->name);
      if (stored == table.operations.end() || table.defines(*task.operation)) continue;
      task = {stored->second, parse_problem(*stored->second, brief_text(*task.operation, task.problem))};
    }
    return tasks;
  }
  for (const char* flag : {"tp", "ep", "m", "seq", "dtype", "ops"}) {
    if (invocation.has(flag)) reject("--{} needs --model", flag);
  }
  if (!invocation.words.empty()) {
    const OperationPtr operation = operation_revisions(table, invocation.operation_word()).dispatched;
    for (const Problem& problem : parse_problems(*operation, invocation.assignments()))
      tasks.push_back({operation, problem});
    return tasks;
  }
  for (const Winner& winner : table.winners) {
    if (winner.is_fallback || winner.gpu != gpu || table.operations.at(winner.op)->collective) continue;
    const OperationPtr& operation = table.operations.at(winner.op);
    tasks.push_back({operation, parse_problem(*operation, winner.problem)});
  }
  if (tasks.empty()) reject("the cache has no winners for {}; tune some, or name the problems", gpu.name);
  std::ranges::sort(tasks, {}, [](const Task& task) {
    return std::tie(task.operation->name, task.problem.options, task.problem.dimensions);
  });
  return tasks;
}

// The library is the yardstick here, so where it won, the template that it beat is timed.
warptune::Table open_templates_only(const Invocation& invocation, Table table) {
  if (std::ranges::all_of(table.winners, &std::string::empty, &Winner::library))
    return invocation.has("cache") ? warptune::Table(invocation.cache_path()) : warptune::Table();
  std::ranges::for_each(table.winners, &Winner::drop_library);
  const StagedFile copy(fs::temp_directory_path() / "warptune-bench.db");  // never published
  write_table(table, copy.path());
  return warptune::Table(copy.path());
}

class Report {
 public:
  void add(const Task& task, const Gpu& gpu, const BenchmarkResult& result) {
    const Operation& operation = *task.operation;
    const auto& [selection, ours, baseline, bare_host_us] = result;
    const Roofline roofline(operation, task.problem, gpu, ours.chained);
    text_.add({title_of(task), name_of(selection.match), time_cell(ours.chained), roofline.rate_cell(),
               roofline.share_cell(), time_cell(baseline.chained), speedup_cell(baseline.chained, ours.chained),
               time_cell(ours.alone), speedup_cell(baseline.alone, ours.alone), time_cell(ours.host),
               time_cell(bare_host_us), time_cell(baseline.host)});
    const auto times = [](const CallTimes& us) {
      Json all{{"chained_us", us.chained}};
      if (us.host > 0) all.update({{"alone_us", us.alone}, {"host_us", us.host}});
      return all;
    };
    rows_.push_back({{"op", operation.name},
                     {"problem", assignments_json(problem_text(operation, task.problem))},
                     {"gpu", gpu.name},
                     {"match", name_of(selection.match)},
                     {"template", selection.template_name},
                     {"config", assignments_json(selection.config)},
                     {"warptune", times(ours)},
                     {"baseline", baseline.chained > 0 ? times(baseline) : Json()},
                     {"bare_host_us", bare_host_us > 0 ? Json(bare_host_us) : Json()},
                     {"share_of_limit", roofline.share}});
    if (baseline.chained > 0 && ours.chained > 0 && operation.baseline) {
      speedups_[fmt::format("{} {} over {}", operation.name, options_text(operation, task.problem.options),
                            operation.baseline->library)]
          .push_back(baseline.chained / ours.chained);
    }
  }

  void print(bool as_json) const {
    if (as_json) return fmt::print("{}", json_text(rows_));
    text_.print();
    if (!speedups_.empty()) fmt::print("\n");
    for (const auto& [title, ratios] : speedups_) {
      double logs = 0;
      for (const double ratio : ratios) logs += std::log(ratio);
      fmt::print("{}: {:.3f}x (geometric mean of {}), least {:.3f}x\n", title,
                 std::exp(logs / static_cast<double>(ratios.size())), ratios.size(), std::ranges::min(ratios));
    }
  }

 private:
  TextTable text_{{"problem", "match", "us", "rate", "of limit", "baseline us", "speedup", "alone us", "alone speedup",
                   "host us", "bare host us", "baseline host us"}};
  Json rows_ = Json::array();
  std::map<std::string, std::vector<double>> speedups_;
};

int bench(const Invocation& invocation) {
  using enum BenchmarkMode;
  if (invocation.has("quick") && invocation.has("sustained")) reject("give --quick or --sustained, not both");
  const BenchmarkMode mode = invocation.has("quick") ? kQuick : invocation.has("sustained") ? kSustained : kFull;
  const Table table = invocation.read_table();
  const int ordinal = static_cast<int>(invocation.integer("device", 0, 63).value_or(0));
  const Gpu gpu = in_context("bench needs a GPU", [&] { return query_gpu(ordinal); });
  const std::vector<Task> tasks = read_tasks(invocation, table, gpu);
  use_device(ordinal);

  std::map<std::string, Cubin> cubins;
  const auto cubin_of = [&](const CompileJob& job) -> const Cubin& {
    if (!cubins.contains(job.key)) {
      const PackedCubin* stored = table.find_cubin(job.key, "");
      std::optional<Cubin> found = stored != nullptr ? std::optional(stored->unpack()) : std::nullopt;
      if (!found && !table.winners.empty())
        found = Cache(invocation.cache_path(), Cache::Mode::kRead).cubin(job.key, compiler_version());
      cubins[job.key] = found ? std::move(*found) : compile(job);
    }
    return cubins[job.key];
  };
  const Harness harness(cubin_of(harness_job(gpu.arch)));
  const warptune::Table library = open_templates_only(invocation, table);
  Report report;
  std::vector<std::string> errors;
  {
    Progress progress(tasks.size());
    for (const Task& task : tasks) {
      const Operation& operation = *task.operation;
      const std::string title = title_of(task);
      try {
        check_problem(operation, task.problem, gpu);
        const Values values = problem_values(operation, task.problem, gpu);
        Workbench workbench(harness, operation, values, cubin_of(compile_job(operation, operation.reference, values)));
        const bool is_known = table.defines(operation) || is_builtin_operation(operation.name);
        const warptune::Operation prepared = library.prepare(is_known ? operation.name : invocation.operation_word(),
                                                             options_text(operation, task.problem.options));
        report.add(task, gpu, benchmark(prepared, operation, gpu, workbench, cubin_of, mode));
      } catch (const std::runtime_error& error) {
        errors.push_back(fmt::format("warptune: {}: {}\n", title, error.what()));
      }
      progress.advance(1, title);
    }
  }
  report.print(invocation.has("json"));
  for (const std::string& error : errors) fmt::print(stderr, "{}", error);
  return errors.empty() ? 0 : 1;
}

}  // namespace

Command bench_command() {
  return {"bench", "[OP NAME=VALUE[,VALUE...]... | --model FILE [--tp N] | --shapes FILE] [OPTION=VALUE...]",
          "Check and time problems through libruntime, beside the vendor's library (default: all in the cache)",
          with_workload_flags(
              {{"quick", nullptr, "take only the back-to-back times, in fewer rounds"},
               {"sustained", nullptr, "take only those, under a load that brings the card to its power limit"},
               {"device", "N", "the GPU's CUDA ordinal (default: 0)"},
               kCacheFlag,
               kJsonFlag}),
          bench};
}

}  // namespace wt
