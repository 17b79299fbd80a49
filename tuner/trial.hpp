#pragma once

#include "kernels/config_pattern.hpp"
#include "tuner/measurer.hpp"
#include "tuner/store.hpp"
#include "tuner/task.hpp"

namespace wt {

// Configs that someone chose for one problem. They are verified and timed as the tuner's are, but none becomes a
// winner.
class Trial {
 public:
  struct Entry {
    Config config;
    CubinFuture cubin;
    Verdict verdict;
  };

  // Starts to compile. Leaves out the configs that cannot take the problem, and throws if that is all of them.
  Trial(Store& store, Task task, const Gpu& gpu, const std::vector<ConfigPattern>& patterns);

  // Waits for the compilers, and saves the cubins.
  void compile();
  // Saves the measurements, so that `tune` starts from them.
  void measure(Measurer& measurer, bool with_baseline);

  [[nodiscard]] const Task& task() const { return task_; }
  [[nodiscard]] const Values& values() const { return values_; }
  // Fastest first, and failures last.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] double baseline_us() const { return baseline_us_; }

 private:
  void sort();

  Store& store_;
  Task task_;
  ProblemKey key_;
  Values values_;
  CubinFuture harness_, reference_;
  std::vector<Entry> entries_;
  double baseline_us_ = 0;
};

}  // namespace wt
