#include "tests/support/rig.hpp"

#include <atomic>
#include <future>

#include "tuner/compiler_pool.hpp"

namespace wt::test {
namespace {

Gpu start_gpu(int least_arch) {
  require_gpu(least_arch);
  use_device(0);
  return query_gpu(0);
}

}  // namespace

Rig::Rig(int least_arch) : gpu_(start_gpu(least_arch)), harness_(cubin(harness_job(gpu_.arch))) {}

Values Rig::values(const Operation& operation, const std::string& problem) const {
  return problem_values(operation, parse_problem(operation, problem), gpu_);
}

std::unique_ptr<Workbench> Rig::bench(const Operation& operation, const std::string& problem, Placement placement) {
  const Values call = values(operation, problem);
  return std::make_unique<Workbench>(harness_, operation, call,
                                     cubin(compile_job(operation, operation.reference, call)), placement);
}

Launcher Rig::launcher(const Operation& operation, const Config& config, const Values& values) {
  const Template& kernel = template_of(operation, config);
  LaunchPlan plan(operation, kernel, with_parameters(config, values));
  plan.load(cubin(compile_job(operation, kernel, with_parameters(config, values))));
  return [plan](const Values& call, CUstream stream) { plan.launch(call, stream); };
}

void Rig::compile_ahead(const std::vector<CompileJob>& jobs) {
  std::vector<std::pair<const CompileJob*, Cubin*>> missing;
  for (const CompileJob& job : jobs) {
    if (!cubins_.contains(job.key)) missing.emplace_back(&job, &cubins_[job.key]);
  }
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> threads(default_jobs());
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < missing.size(); i = next++) *missing[i].second = compile(*missing[i].first);
    });
  }
  for (auto& thread : threads) thread.get();
}

const Cubin& Rig::cubin(const CompileJob& job) {
  if (!cubins_.contains(job.key)) cubins_[job.key] = compile(job);
  return cubins_[job.key];
}

}  // namespace wt::test
