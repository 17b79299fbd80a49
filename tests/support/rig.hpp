#pragma once

#include "tests/support/fixtures.hpp"
#include "tuner/workbench.hpp"

namespace wt::test {

// Runs kernels on the first GPU, in this process.
class Rig {
 public:
  explicit Rig(int least_arch = 80);

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] CUstream stream() const { return harness_.stream(); }
  [[nodiscard]] const Harness& harness() const { return harness_; }

  [[nodiscard]] Values values(const Operation& operation, const std::string& problem) const;
  std::unique_ptr<Workbench> bench(const Operation& operation, const std::string& problem,
                                   Placement placement = {.rotates = false});
  Launcher launcher(const Operation& operation, const Config& config, const Values& values);

  // On all cores, ahead of the launchers that will need them.
  void compile_ahead(const std::vector<CompileJob>& jobs);

 private:
  const Cubin& cubin(const CompileJob& job);

  Gpu gpu_;
  std::map<std::string, Cubin> cubins_;
  Harness harness_;
};

}  // namespace wt::test
