#pragma once

#include "cache/records.hpp"
#include "runtime/group.hpp"
#include "tuner/workbench.hpp"

namespace wt {

// One rank's share in checking and timing a collective problem. All ranks make each call together, and get the same
// answer.
class RankBench {
 public:
  struct Arm {
    Config config;
    Cubin cubin;
  };

  RankBench(const Ranks& ranks, Group& group, const Harness& harness, const Operation& operation, const Values& problem,
            const Cubin& reference);

  // Checks each arm on every rank, and times those that are right in rotating order. A sample is the slowest rank's
  // time, and an arm's score is the median of its `rounds` samples. Throws if the group fails.
  std::vector<Verdict> measure(const std::vector<Arm>& arms, int rounds, double guess_us);

 private:
  [[nodiscard]] std::string verify(const Launcher& launch);
  [[nodiscard]] double sample_us(const Graph& graph);
  void meet_on_device() const;

  const Ranks& ranks_;
  Group& group_;
  const Harness& harness_;
  const Operation& operation_;
  Values values_;
  std::unique_ptr<Workbench> bench_;
};

}  // namespace wt
