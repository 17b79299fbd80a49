#pragma once

#include "runtime/group.hpp"
#include "tuner/harness.hpp"
#include "tuner/route_search.hpp"

namespace wt {

// One rank of a tuning run. All ranks make each call together. Rank 0 searches and compiles, and the others measure
// what it sends them.
class CollectiveTuner {
 public:
  struct Tuned {
    ResolvedWinner winner;    // the same on every rank
    CollectiveResult result;  // only rank 0's has anything
  };

  // Takes one of this host's GPUs. Throws on all ranks if their tasks or tables differ.
  CollectiveTuner(const Ranks& ranks, Store& store, const Table& table, const std::vector<Task>& tasks,
                  TuneSettings settings);

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] const Group& group() const { return *group_; }

  // The group's ranks and topology take the place of the task's.
  Tuned tune(const Task& task);

 private:
  [[nodiscard]] Cubin shared_cubin(const CompileJob& job) const;
  [[nodiscard]] std::vector<Config> incumbents(const Operation& operation, const Problem& problem,
                                               const Values& values) const;

  const Ranks& ranks_;
  Store& store_;
  const Table& table_;
  TuneSettings settings_;
  Gpu gpu_;
  std::optional<Group> group_;
  std::optional<Harness> harness_;
};

}  // namespace wt
