#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/json.hpp"
#include "tools/command.hpp"
#include "tools/text_table.hpp"
#include "tools/workload.hpp"
#include "tuner/coordinator.hpp"
#include "tuner/trial.hpp"

namespace wt {
namespace {

double estimate_us(const Trial& trial, const Config& config) {
  Values values = trial.values();
  return estimate_us(*trial.task().operation, config, values);
}

double time_us(const Verdict& verdict) { return verdict.outcome == Outcome::kOk ? verdict.time_us : 0; }

void print_table(const Trial& trial, const Gpu& gpu, std::size_t top) {
  const Operation& operation = *trial.task().operation;
  fmt::print("{}", title_of(trial.task()));
  if (trial.baseline_us() > 0 && operation.baseline)
    fmt::print(" ({}: {} us)", operation.baseline->library, time_cell(trial.baseline_us()));
  fmt::print("\n");
  TextTable table({"us", "speedup", "rate", "estimate us", "config", "remarks"});
  std::size_t shown = 0;
  for (const auto& [config, cubin, verdict] : trial.entries()) {
    const bool works = verdict.outcome == Outcome::kOk;
    if (works && shown++ >= top) continue;
    const double us = time_us(verdict);
    table.add({time_cell(us), speedup_cell(trial.baseline_us(), us),
               Roofline(operation, trial.task().problem, gpu, us).rate_cell(), time_cell(estimate_us(trial, config)),
               title_of(operation, config),
               works ? join(performance_warnings(cubin.get()), "; ")
                     : fmt::format("{}: {}", name_of(verdict.outcome), verdict.detail)});
  }
  table.print();
  fmt::print("\n");
  static_cast<void>(std::fflush(stdout));
}

void add_rows(const Trial& trial, Json& rows) {
  const Operation& operation = *trial.task().operation;
  const auto known = [](double us) { return us > 0 ? Json(us) : Json(); };
  for (const auto& [config, cubin, verdict] : trial.entries()) {
    rows.push_back({{"op", operation.name},
                    {"problem", assignments_json(problem_text(operation, trial.task().problem))},
                    {"template", template_of(operation, config).name},
                    {"config", assignments_json(config_text(operation, config))},
                    {"time_us", known(time_us(verdict))},
                    {"estimate_us", known(estimate_us(trial, config))},
                    {"baseline_us", known(trial.baseline_us())},
                    {"error", verdict.outcome == Outcome::kOk ? Json() : Json(verdict.detail)}});
  }
}

int try_configs(const Invocation& invocation) {
  const auto text = invocation.text("configs");
  if (!text) reject("name the configs, as in --configs 'TEMPLATE NAME=VALUE,VALUE; TEMPLATE'");
  const auto top = static_cast<std::size_t>(invocation.integer("top", 1, 1'000'000).value_or(1'000'000));
  const std::vector<Task> tasks = read_workload(invocation);
  std::map<OperationPtr, std::vector<ConfigPattern>> patterns;
  for (const Task& task : tasks) patterns[task.operation] = parse_config_patterns(*task.operation, *text);
  TuneSettings settings;
  if (const auto deadline = invocation.seconds("deadline")) settings.deadline = Seconds(*deadline);
  settings.times_baseline = !invocation.has("no-baseline") && tasks[0].operation->baseline;

  catch_interrupts();
  Coordinator coordinator(invocation.text("gpu"), settings);
  Store store(invocation.cache_path(), invocation.jobs());
  Measurer& measurer = coordinator.sole_measurer();
  if (!coordinator.can_measure())
    fmt::print(stderr, "There is no {} here, so configs are only compiled.\n", coordinator.gpu().name);

  int status = 0;
  const auto attempt = [&](const Task& task, const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kStorage) throw;
      fmt::print(stderr, "warptune: {}: {}\n", title_of(task), error.what());
      status = 1;
    }
  };
  std::deque<Trial> trials;
  for (const Task& task : tasks)
    attempt(task, [&] {
      check_problem(*task.operation, task.problem, coordinator.gpu());
      trials.emplace_back(Examiner(store, measurer, task, coordinator.gpu()), patterns[task.operation]);
    });
  Json rows = Json::array();
  for (Trial& trial : trials) {
    attempt(trial.task(), [&] {
      trial.compile();
      if (coordinator.can_measure()) trial.measure(settings.times_baseline);
      invocation.has("json") ? add_rows(trial, rows) : print_table(trial, coordinator.gpu(), top);
      for (const Trial::Entry& entry : trial.entries()) status |= entry.verdict.outcome != Outcome::kOk ? 1 : 0;
    });
  }
  if (invocation.has("json")) fmt::print("{}", json_text(rows));
  return status;
}

}  // namespace

Command try_command() {
  return {"try", kWorkloadUsage, "Check and time the configs that you name, beside the vendor's library",
          with_workload_flags(
              {{"configs", "PATTERNS",
                "such as 'decode split_k=2,4 stages=*; general'; other parameters take their defaults"},
               {"top", "N", "show only each problem's N fastest, and its failures"},
               {"gpu", "NAME", "the target, such as h100; if it is not here, the configs are only compiled"},
               {"deadline", "SECONDS", "for checking and timing one config (default: 10)"},
               {"no-baseline", nullptr, "do not time the vendor's library"},
               kJobsFlag,
               kCacheFlag,
               kJsonFlag}),
          try_configs};
}

}  // namespace wt
