#pragma once

#include "tuner/measurer.hpp"
#include "tuner/store.hpp"
#include "tuner/task.hpp"

namespace wt {

// One problem on one GPU: compiles, verifies and times its configs, and saves what it finds.
class Examiner {
 public:
  // Starts to compile the reference. The GPU is first used when a config needs it.
  Examiner(Store& store, Measurer& measurer, Task task, const Gpu& gpu);

  [[nodiscard]] const Operation& operation() const { return *task_.operation; }
  [[nodiscard]] const Task& task() const { return task_; }
  [[nodiscard]] const ProblemKey& key() const { return key_; }
  [[nodiscard]] const Values& values() const { return values_; }
  [[nodiscard]] Store& store() const { return store_; }

  [[nodiscard]] CubinFuture cubin(const Config& config) const { return store_.cubin(operation(), config, values_); }
  // Waits for the reference, and throws if it does not compile.
  void await_reference() const;

  // As the measurer's. They record their verdicts, but for the careful times: the cache compares quick ones only.
  Verdict screen(
      const Config& config, double best_us, const std::function<void()>& meanwhile = [] {});
  FinalTimes compare(const std::vector<Config>& configs, double rough_us, bool with_baseline);
  std::optional<Challenger> challenge(const Config& config, double rough_us);

  void save();

 private:
  Measurer& loaded_measurer();
  void record(const Config& config, const Verdict& verdict);

  Store& store_;
  Measurer& measurer_;
  Task task_;
  ProblemKey key_;
  Values values_;
  CubinFuture harness_, reference_;
  bool is_loaded_ = false;
  std::vector<Measurement> unsaved_;
  std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
};

}  // namespace wt
