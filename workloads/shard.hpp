#pragma once

#include <functional>

#include "workloads/workload.hpp"

namespace wt {

// One of the parts that a cluster's tasks divide a workload into.
struct Shard {
  std::int64_t index = 0;
  std::int64_t count = 1;
  // Among the tasks on this machine.
  std::int64_t local_index = 0;
  std::int64_t local_count = 1;
};

// A variable's value, or null.
using Environment = std::function<const char*(const char*)>;

// This process among those that torchrun, mpirun or srun started.
std::optional<Shard> launched_task(const Environment& environment);

// Reads "I/N", "auto" or "auto/N". `auto` asks the variables of MPI, Slurm and Kubernetes.
Shard parse_shard(std::string_view text, const Environment& environment);

// Each shape goes to exactly one shard, whatever the order of `shapes`.
std::vector<Shape> shapes_of_shard(std::vector<Shape> shapes, const Shard& shard);

}  // namespace wt
