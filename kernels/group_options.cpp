#include "kernels/group_options.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wt {

Problem with_group(const Operation& operation, Problem problem, const GroupOptions& group) {
  if (!operation.collective) reject("{} is not a collective operation", operation.name);
  const std::size_t first = operation.options.size() - kGroupOptions;
  const auto set = [&](std::size_t option, auto choice) {
    problem.options[first + option] =
        operation.options[first + option].choices.at(static_cast<std::size_t>(choice)).value;
  };
  set(0, group.ranks - 1);
  set(1, group.topology);
  // Where NCCL cannot matter, groups with and without it share their winners.
  const bool uses_nccl = operation.collective->uses_nccl(option_values(problem.options, Gpu())) != 0;
  set(2, uses_nccl ? group.nccl : NcclSupport::kAbsent);
  problem.dimensions[operation.dimensions.size() - 1] = uses_nccl ? group.nccl_version : 0;
  return problem;
}

int ranks_of(const Operation& operation, const Options& options) {
  return static_cast<int>(options[operation.options.size() - kGroupOptions]);
}

const Constraint* obstacle_to(const Route& route, const Values& values) {
  const auto found = std::ranges::find(route.requirements, 0, [&](const Constraint& one) { return one.holds(values); });
  return found != route.requirements.end() ? &*found : nullptr;
}

}  // namespace wt
