#pragma once

#include <cuda.h>

#include "kernels/problem.hpp"

namespace wt {

// Such as "cuBLASLt 13.1.0", or nothing where it is not installed. Loads the library, which is large, but does not
// touch the GPU.
const std::optional<std::string>& installed_library();

// Whether a call's name is of the version that is installed.
bool is_of_installed_library(std::string_view name);

// Whether the manifest lets its baseline become this problem's winner.
bool library_competes(const Operation& operation, const Values& problem);

// One algorithm of an operation's baseline library, set up for one problem on the current device.
class LibraryCall {
 public:
  struct Workspace {
    void* data;
    std::size_t bytes;
  };

  // What the library's heuristic offers. Nothing where it is not installed, does not apply or refuses the problem.
  // `problem` has dense tensors, as `problem_values` gives them.
  static std::vector<LibraryCall> offered(const Operation& operation, const Values& problem, Workspace workspace = {});

  // The library's version, the algorithm's settings and a digest of what it is asked to compute. Equal names are the
  // same kernel.
  [[nodiscard]] const std::string& name() const { return name_; }

  // Whether a call has the problem's sizes and strides, and aligned tensors.
  [[nodiscard]] bool admits(const Values& call) const;
  void launch(const Values& call, CUstream stream) const;

 private:
  class Matmul;

  std::shared_ptr<const Matmul> matmul_;
  std::size_t algorithm_ = 0;
  std::string name_;
};

}  // namespace wt
