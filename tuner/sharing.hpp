#pragma once

#include <cstddef>
#include <vector>

namespace wt {

// How a run gets along with other processes on its GPUs.
struct Sharing {
  bool waits_for_idle = false;
  std::size_t memory_bytes = 0;  // on each GPU; 0 is no limit
  // Among the shards of a run on this machine. They divide its GPUs, and take turns on one that they share.
  std::size_t local_rank = 0;
  std::size_t local_ranks = 1;
  bool takes_turns = false;

  // A second measuring process would count as other work, and take memory of its own.
  [[nodiscard]] bool allows_lanes() const { return !waits_for_idle && memory_bytes == 0; }

  [[nodiscard]] std::vector<int> own_among(const std::vector<int>& ordinals) const {
    std::vector<int> own;
    for (std::size_t i = local_rank; i < ordinals.size(); i += local_ranks) own.push_back(ordinals[i]);
    if (own.empty() && !ordinals.empty()) own.push_back(ordinals[local_rank % ordinals.size()]);
    return own;
  }
};

}  // namespace wt
