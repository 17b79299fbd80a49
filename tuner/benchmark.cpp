#include "tuner/benchmark.hpp"

#include <algorithm>
#include <chrono>

#include "base/error.hpp"
#include "tuner/baseline.hpp"
#include "tuner/timing.hpp"

namespace wt {
namespace {

constexpr int kRounds = 7;
constexpr int kQuickRounds = 4;

// Batches stay short of the driver's queue, which would make the host wait for the GPU.
std::vector<double> host_us(const std::vector<std::function<void()>>& arms, CUstream stream, double call_us) {
  const int calls = call_us > 200 ? 8 : 32;
  const int rounds = static_cast<int>(std::clamp(1000 / call_us, 3., 41.));
  std::vector<std::vector<double>> samples(arms.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t arm = 0; arm < arms.size(); ++arm) {
      WT_CUDA(cuStreamSynchronize(stream));
      arms[arm]();
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) arms[arm]();
      samples[arm].push_back(
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls);
    }
  }
  std::vector<double> medians;
  std::ranges::transform(samples, std::back_inserter(medians), median);
  return medians;
}

// All of the launch's preparation is done ahead, which leaves only the driver's call.
class BareLaunch {
 public:
  BareLaunch(const LaunchPlan& plan, const Values& call, CUstream stream) : steps_(plan.step_count()) {
    plan.pack(call, arguments_);
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      if (!plan.prepare(step, call, stream, steps_[step])) steps_[step].function = nullptr;
    }
  }

  void operator()() {
    void* parameter = &arguments_;
    for (const LaunchPlan::DriverCall& step : steps_) {
      if (step.function != nullptr) WT_CUDA(cuLaunchKernelEx(&step.config, step.function, &parameter, nullptr));
    }
  }

 private:
  LaunchPlan::Arguments arguments_{};
  std::vector<LaunchPlan::DriverCall> steps_;
};

}  // namespace

BenchmarkResult benchmark(const warptune::Operation& prepared, const Operation& operation, const Gpu& gpu,
                          Workbench& bench, const std::function<Cubin(const CompileJob&)>& cubin_of,
                          BenchmarkMode mode) {
  const Harness& harness = bench.harness();
  auto arguments = bench.arguments(bench.call(0));
  BenchmarkResult result{prepared.select(arguments.data(), arguments.size())};
  bench.reserve_scratch(result.selection.scratch_bytes);
  const Launcher ours = [&](const Values& call, CUstream stream) {
    const auto given = bench.arguments(call);
    prepared.launch(given.data(), given.size(), stream);
  };
  if (const std::string complaint = bench.verify(ours); !complaint.empty()) {
    fail(ErrorKind::kInternal, "the result is wrong: {}", complaint);
  }
  const Timer timer(bench, operation, gpu);
  const double rough_us = timer.rough_us(ours, bench.verified_us());
  const auto baseline = best_baseline(operation, bench, timer, rough_us);
  if (mode != BenchmarkMode::kFull) {
    const auto arms = baseline ? std::vector{ours, baseline->launch} : std::vector{ours};
    const auto times = mode == BenchmarkMode::kQuick ? timer.careful_us(arms, rough_us, kQuickRounds)
                                                     : timer.sustained_us(arms, rough_us);
    result.ours.chained = times[0];
    if (baseline) result.baseline.chained = times[1];
    return result;
  }

  const auto after_ordinary = [&](const Launcher& launch) -> Launcher {
    return [&harness, launch](const Values& call, CUstream stream) {
      harness.launch_ordinary_kernel();
      launch(call, stream);
    };
  };
  std::vector<Launcher> arms{after_ordinary([](const Values&, CUstream) {}), ours, after_ordinary(ours)};
  if (baseline) arms.insert(arms.end(), {baseline->launch, after_ordinary(baseline->launch)});
  const std::vector<double> times = timer.careful_us(arms, rough_us, kRounds);

  const Values call = bench.call(0);
  const Config config = parse_config(operation, result.selection.template_name, result.selection.config);
  const Values configured = with_parameters(config, call);
  LaunchPlan plan(operation, template_of(operation, config), configured);
  plan.load(cubin_of(compile_job(operation, config, call)));
  BareLaunch bare(plan, call, harness.stream());
  arguments = bench.arguments(call);
  std::vector<std::function<void()>> calls{
      std::ref(bare), [&] { prepared.launch(arguments.data(), arguments.size(), harness.stream()); }};
  if (baseline) calls.emplace_back([&] { baseline->launch(call, harness.stream()); });
  const std::vector<double> host = host_us(calls, harness.stream(), std::max(rough_us, 1.));

  result.bare_host_us = host[0];
  result.ours = {times[1], times[2] - times[0], host[1]};
  if (baseline) result.baseline = {times[3], times[4] - times[0], host[2]};
  return result;
}

}  // namespace wt
