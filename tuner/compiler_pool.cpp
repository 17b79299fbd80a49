#include "tuner/compiler_pool.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/error.hpp"
#include "tuner/process.hpp"

namespace wt {
namespace {

constexpr Seconds kCompileLimit{300};

Cubin compile_in(std::optional<WorkerProcess>& worker, const CompileJob& job, const std::stop_token& stop) {
  if (!worker) worker.emplace("compile");
  Message request{std::to_string(job.arch), job.prelude, job.source};
  append_files(request, *job.files);
  worker->channel().send(request);

  const auto start = std::chrono::steady_clock::now();
  bool answered = false;
  while (!answered && std::chrono::steady_clock::now() - start < kCompileLimit) {
    if (stop.stop_requested()) throw Interrupted();
    answered = worker->channel().wait(Seconds(0));
  }
  const auto reply = answered ? worker->channel().receive() : std::nullopt;
  if (!reply) {
    worker.reset();
    fail(ErrorKind::kCompile, "NVRTC {} on {}", answered ? "crashed" : "took more than five minutes", job.source);
  }
  if (reply->size() == 1) fail(ErrorKind::kCompile, "{}", reply->front());
  return {job.key, (*reply)[0], (*reply)[1], (*reply)[2]};
}

}  // namespace

int default_jobs() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::clamp(CPU_COUNT(&cores), 1, 24) : 1;
}

CompilerPool::~CompilerPool() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

CubinFuture CompilerPool::submit(CompileJob job) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back({std::move(job), {}});
  ++unfinished_;
  if (tasks_.size() > idle_ && std::ssize(threads_) < jobs_) {
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }
  has_task_.notify_one();
  return tasks_.back().result.get_future();
}

bool CompilerPool::has_idle_compiler() {
  const std::lock_guard lock(mutex_);
  return unfinished_ < jobs_;
}

std::optional<double> CompilerPool::usual_seconds(const CompileJob& job) {
  const std::lock_guard lock(mutex_);
  const auto found = tallies_.find({job.files, job.source});
  return found != tallies_.end() ? std::optional(found->second.seconds / found->second.jobs) : std::nullopt;
}

void CompilerPool::serve(const std::stop_token& stop) {
  std::optional<WorkerProcess> worker;
  while (true) {
    std::unique_lock lock(mutex_);
    ++idle_;
    has_task_.wait(lock, stop, [&] { return !tasks_.empty(); });
    --idle_;
    if (stop.stop_requested()) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    const auto start = std::chrono::steady_clock::now();
    try {
      check_interrupt();
      Cubin cubin = compile_in(worker, task.job, stop);
      lock.lock();
      Tally& tally = tallies_[{task.job.files, task.job.source}];
      tally = {tally.seconds + Seconds(std::chrono::steady_clock::now() - start).count(), tally.jobs + 1};
      task.result.set_value(std::move(cubin));
    } catch (...) {
      if (!lock) lock.lock();
      task.result.set_exception(std::current_exception());
    }
    --unfinished_;
  }
}

void run_compiling_worker() {
  const Channel channel(become_worker());
  setpriority(PRIO_PROCESS, 0, 10);  // the process that feeds the GPU comes first
  while (const auto request = channel.receive()) {
    const SourceFiles files = files_from(*request, 3);
    try {
      const Cubin cubin = compile({"", std::stoi((*request)[0]), (*request)[1], (*request)[2], &files});
      channel.send({cubin.compiler, cubin.image, cubin.log});
    } catch (const Error& error) {
      channel.send({error.what()});
    }
  }
}

}  // namespace wt
