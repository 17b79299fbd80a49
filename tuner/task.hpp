#pragma once

#include "kernels/problem.hpp"

namespace wt {

struct Task {
  OperationPtr operation;
  Problem problem;
  std::int64_t calls = 1;  // in the workload, relative to its other tasks
};

inline std::string title_of(const Task& task) { return title_of(*task.operation, task.problem); }

}  // namespace wt
