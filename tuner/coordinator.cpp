#include "tuner/coordinator.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/exchange.hpp"
#include "runtime/library_call.hpp"
#include "tuner/footprint.hpp"
#include "tuner/neighbours.hpp"
#include "tuner/work_list.hpp"

namespace wt {
namespace {

constexpr std::size_t kHints = 12;

// Problems that share a GPU. While one waits for its compilers or its search, another measures.
constexpr std::size_t kLanes = 4;

// A problem's own failure is its result. A failure of the cache ends the run.
void attempt(TuneResult& result, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kStorage) throw;
    result.error = error.what();
  }
}

std::map<const Operation*, Neighbours> gather_neighbours(Store& store, const std::vector<TuneResult*>& open,
                                                         const Gpu& gpu, bool uses_shipped) {
  std::map<const Operation*, Neighbours> all;
  for (const TuneResult* result : open) all.try_emplace(result->task.operation.get(), *result->task.operation, gpu);
  const auto add = [&](const std::vector<Winner>& winners) {
    for (auto& [operation, neighbours] : all) {
      for (const Winner& winner : winners) neighbours.add(winner);
    }
  };
  add(store.read([](const Cache& cache) { return cache.winners(); }));
  if (uses_shipped) add(shipped_winners());
  return all;
}

std::optional<Winner> finished_winner(Store& store, const Task& task, const Gpu& gpu, std::size_t budget) {
  const Operation& operation = *task.operation;
  const auto stored = [&](const std::string& problem, bool is_fallback) {
    return store.read([&](const Cache& cache) { return cache.winner({gpu, operation.name, problem}, is_fallback); });
  };
  auto winner = stored(problem_text(operation, task.problem), false);
  if (!winner || winner->origin != Origin::kMeasured || winner->revision != operation.revision ||
      winner->compiler != compiler_version() || std::cmp_less(winner->budget, budget) ||
      !store.holds_cubin_of(*winner)) {
    return std::nullopt;
  }
  const auto fallback = stored(options_text(operation, task.problem.options), true);
  return !fallback || store.holds_cubin_of(*fallback) ? winner : std::nullopt;
}

// A library's win holds only for its version, and while it may compete.
bool still_stands(const Winner& winner, const TuneSettings& settings) {
  return !settings.only &&
         (winner.library.empty() || (settings.library_competes && is_of_installed_library(winner.library)));
}

}  // namespace

Coordinator::Coordinator(const std::optional<std::string>& wanted, const TuneSettings& settings)
    : settings_(settings), first_measurer_(settings.deadline, settings.sharing) {
  std::vector<Gpu> local;
  try {
    local = first_measurer_.list_gpus();
  } catch (const Error& error) {
    if (!wanted) reject("found no GPU: {}. To build a table without one, name it: --gpu h100", error.what());
  }
  const auto first = std::ranges::find_if(local, [&](const Gpu& gpu) { return !wanted || answers_to(gpu, *wanted); });
  gpu_ = first != local.end() ? *first : require_profile(wanted.value_or(""));
  for (std::size_t ordinal = 0; ordinal < local.size(); ++ordinal) {
    if (local[ordinal] == gpu_) ordinals_.push_back(static_cast<int>(ordinal));
  }
  ordinals_ = settings.sharing.own_among(ordinals_);
}

std::vector<TuneResult> Coordinator::run(Store& store, const std::vector<Task>& tasks) {
  static_cast<void>(compiler_version());                        // without NVRTC every problem would fail alike
  if (can_measure()) first_measurer_.await_idle(ordinals_[0]);  // before the budget's clock starts
  Budget budget(tasks, settings_.evaluations, settings_.seconds);
  std::vector<TuneResult> results(tasks.size());
  std::vector<TuneResult*> open;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    TuneResult& result = results[i] = {tasks[i]};
    attempt(result, [&] {
      const Operation& operation = *result.task.operation;
      check_problem(operation, result.task.problem, gpu_);
      if (const std::size_t limit = settings_.sharing.memory_bytes; limit > 0)
        check_footprint(operation, problem_values(operation, result.task.problem, gpu_), limit);
      result.winner = finished_winner(store, result.task, gpu_, can_measure() ? budget.evaluations(result.task) : 0);
      if (result.winner && can_measure() && !still_stands(*result.winner, settings_)) result.winner.reset();
      if (!result.winner) open.push_back(&result);
    });
  }
  if (open.empty()) return results;
  if (can_measure()) {
    const bool shares =
        settings_.sharing.allows_lanes() && open.size() > ordinals_.size() &&
        std::ranges::all_of(ordinals_, [&](int ordinal) { return first_measurer_.is_shareable(ordinal); });
    measure(store, open, budget, shares ? kLanes : 1);
    // A problem may have failed only for the memory that the other lanes held.
    std::erase_if(open, [&](const TuneResult* result) { return !shares || !is_out_of_memory(result->error); });
    for (TuneResult* result : open) *result = {result->task};
    if (!open.empty()) measure(store, open, budget, 1);
  } else {
    predict(store, open);
  }
  return results;
}

Measurer& Coordinator::sole_measurer() {
  if (!can_measure()) return first_measurer_;
  first_measurer_.use_device(ordinals_.at(0), false);
  first_measurer_.warm_up(settings_.times_baseline);
  return first_measurer_;
}

void Coordinator::measure(Store& store, const std::vector<TuneResult*>& open, Budget& budget, std::size_t lanes) {
  WorkList work_list;
  for (const TuneResult* result : open) {
    budget.expect(result->task);
    work_list.add(result->task);
  }
  const std::size_t threads = std::min(lanes * ordinals_.size(), open.size());
  const auto start = [&](Measurer& measurer, std::size_t thread) {
    measurer.use_device(ordinals_[thread % ordinals_.size()], lanes > 1);
    measurer.warm_up(settings_.times_baseline && open[0]->task.operation->baseline);
  };
  start(first_measurer_, 0);
  auto neighbours = gather_neighbours(store, open, gpu_, settings_.uses_shipped);
  Progress progress(open.size());
  std::mutex mutex;
  std::exception_ptr failure;

  const auto work = [&](Measurer& measurer, std::size_t thread) {
    std::unique_lock lock(mutex);
    try {
      if (thread > 0) start(measurer, thread);
      while (const auto place = work_list.take()) {
        TuneResult& result = *open[*place];
        Neighbours& known = neighbours.at(result.task.operation.get());
        std::vector<Config> hints;
        attempt(result, [&] { hints = known.configs_near(result.task.problem, kHints); });
        const Allowance allowance = budget.take(result.task, threads, std::chrono::steady_clock::now());
        lock.unlock();
        attempt(result, [&] {
          Examiner examiner(store, measurer, result.task, gpu_);
          tune_problem(examiner, settings_, hints, allowance, progress, result);
        });
        lock.lock();
        work_list.finish(*place);
        if (result.winner) known.add(*result.winner);
        if (!result.winner && result.measured == 0) progress.skip();
      }
    } catch (...) {
      if (!lock) lock.lock();
      if (!failure) failure = std::current_exception();
      request_stop();
    }
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < threads; ++i) {
      others.emplace_back([&, i] {
        Measurer measurer(settings_.deadline, settings_.sharing);
        work(measurer, i);
      });
    }
    work(first_measurer_, 0);
  }
  if (failure) std::rethrow_exception(failure);
}

void Coordinator::predict(Store& store, const std::vector<TuneResult*>& open) const {
  for (auto& [operation, neighbours] : gather_neighbours(store, open, gpu_, settings_.uses_shipped)) {
    std::vector<std::pair<TuneResult*, ResolvedWinner>> predictions;
    for (TuneResult* result : open) {
      if (result->task.operation.get() != operation) continue;
      attempt(*result, [&, &op = *operation, &known = neighbours] {
        const ResolvedWinner winner = known.predict(result->task.problem);
        store.cubin(op, winner.config, option_values(winner.problem.options, gpu_));
        store.compile_fallback(op, gpu_, winner.problem.options);
        predictions.emplace_back(result, winner);
      });
    }

    Progress progress(predictions.size());
    std::vector<TuneResult*> compiled;
    std::vector<ResolvedWinner> winners;
    for (const auto& prediction : predictions) {
      attempt(*prediction.first, [&, &op = *operation] {
        const auto& [result, winner] = prediction;
        const CubinFuture cubin = store.cubin(op, winner.config, option_values(winner.problem.options, gpu_));
        if (!is_ready(cubin)) store.save({gpu_}, {});  // so that a run that is stopped keeps its finished cubins
        static_cast<void>(cubin.get());
        compiled.push_back(result);
        winners.push_back(winner);
      });
      progress.advance(1, "compiling");
    }
    if (winners.empty()) continue;
    const std::vector<Winner> standing = store.install(*operation, winners, Store::Merge::kKeepBetter);
    for (std::size_t i = 0; i < compiled.size(); ++i) compiled[i]->winner = standing[i];
  }
}

}  // namespace wt
