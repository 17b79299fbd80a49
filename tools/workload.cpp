#include "tools/workload.hpp"

#include <set>

namespace wt {

std::vector<Flag> with_workload_flags(std::vector<Flag> flags) { return flags; }

std::vector<Task> read_workload(const Invocation& invocation) {
  const OperationPtr operation = load_operation(invocation.operation_word());
  std::vector<Task> tasks;
  std::set<Problem> seen;
  for (const Problem& problem : parse_problems(*operation, invocation.assignments())) {
    if (seen.insert(problem).second) tasks.push_back({operation, problem});
  }
  return tasks;
}

}  // namespace wt
