#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "kernels/compiler.hpp"

namespace wt {

using CubinFuture = std::shared_future<Cubin>;

// The cores that this process may use, up to a number whose compilers fit in a few GiB.
int default_jobs();

// Compiles in worker processes: NVRTC's threads contend for a lock, and a crash in it must not end the run.
class CompilerPool {
 public:
  explicit CompilerPool(int jobs) : jobs_(jobs) {}
  ~CompilerPool();

  // The job's files must outlive the pool.
  CubinFuture submit(CompileJob job);
  [[nodiscard]] bool has_idle_compiler();
  // The mean time that jobs of the same source have taken so far.
  [[nodiscard]] std::optional<double> usual_seconds(const CompileJob& job);

 private:
  struct Task {
    CompileJob job;
    std::promise<Cubin> result;
  };

  struct Tally {
    double seconds = 0;
    int jobs = 0;
  };

  void serve(const std::stop_token& stop);

  int jobs_;
  std::mutex mutex_;
  std::condition_variable_any has_task_;
  std::deque<Task> tasks_;
  std::size_t idle_ = 0;
  int unfinished_ = 0;
  std::map<std::pair<const SourceFiles*, std::string>, Tally> tallies_;
  std::vector<std::jthread> threads_;
};

// The other side: `warptune --worker compile`.
void run_compiling_worker();

}  // namespace wt
