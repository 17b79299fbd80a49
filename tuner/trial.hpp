#pragma once

#include "kernels/config_pattern.hpp"
#include "tuner/examiner.hpp"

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
  Trial(Examiner examiner, const std::vector<ConfigPattern>& patterns);

  // Waits for the compilers, and saves the cubins.
  void compile();
  // Saves the measurements, so that `tune` starts from them.
  void measure(bool with_baseline);

  [[nodiscard]] const Task& task() const { return examiner_.task(); }
  [[nodiscard]] const Values& values() const { return examiner_.values(); }
  // Fastest first, and failures last.
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] double baseline_us() const { return baseline_us_; }

 private:
  void sort();

  Examiner examiner_;
  std::vector<Entry> entries_;
  double baseline_us_ = 0;
};

}  // namespace wt
