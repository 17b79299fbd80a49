#pragma once

#include <warptune/runtime.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "cache/cache.hpp"
#include "kernels/launch_plan.hpp"
#include "runtime/library_call.hpp"
#include "runtime/memo.hpp"
#include "runtime/selector.hpp"

namespace wt {

// Chooses and loads the kernels of one operation, with fixed options, for one device. Only `load` needs a GPU.
class Dispatcher {
 public:
  // A config that may be launched. Its plan is built, and later loaded, when a call first needs that.
  struct Kernel {
    Config config;
    const Winner* winner = nullptr;  // none for a default
    Dimensions tuned_for{};
    bool is_measured = false;  // for those sizes, on this kind of GPU
    std::string config_text;
    std::unique_ptr<LaunchPlan> plan;
    std::atomic<bool> is_planned = false;
    std::atomic<bool> is_loaded = false;
    std::optional<LibraryCall> library;  // once loaded: the winner's, if it can run here
    Kernel* next_default = nullptr;
  };

  Dispatcher(const Table& table, const Operation& operation, const Options& options, Gpu gpu);

  struct Choice {
    Kernel& kernel;
    bool is_as_expected = false;  // the kernel is loaded, and its plan has prepared a call like this one
  };

  // `call` holds the dimensions and the arguments.
  Choice choose(const Values& call);
  const LaunchPlan& load(Kernel& kernel, const Values& call) {
    return kernel.is_loaded.load(std::memory_order_acquire) ? *kernel.plan : load_slowly(kernel, call);
  }

  // Whether tuning has yet to see this call's shape.
  [[nodiscard]] bool is_miss(const Kernel& kernel, const Values& call) const;
  [[nodiscard]] warptune_selection describe(const Kernel& kernel, const Values& call) const;

 private:
  std::vector<Selector::Entry> adopt_winners(const Options& options);
  Kernel& choose_for_shape(const Values& call);
  Kernel& choose_for_layout(const Values& call);
  Kernel& default_kernel(const Config& config);
  [[nodiscard]] Values complete(const Values& call) const;
  const LaunchPlan& plan_of(Kernel& kernel);
  [[nodiscard]] std::optional<LibraryCall> load_library(const Kernel& kernel) const;
  const LaunchPlan& load_slowly(Kernel& kernel, const Values& call);

  const Table& table_;
  const Operation& operation_;
  Gpu gpu_;
  Values fixed_;
  std::vector<Constraint> shape_requirements_;  // those that read only dimensions
  std::vector<Constraint> layout_requirements_;
  std::deque<Kernel> tuned_;
  Kernel* fallback_ = nullptr;
  Selector selector_;
  Memo<Kernel> memo_;  // by the hash of a call's dimensions

  std::mutex mutex_;  // for first uses only
  std::deque<Kernel> defaults_;
  std::atomic<Kernel*> first_default_ = nullptr;
  std::map<std::string, Cubin> cubins_;
};

}  // namespace wt
