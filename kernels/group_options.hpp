#pragma once

#include "kernels/problem.hpp"

// What a group adds to the problems of a collective operation, and so to the keys of its winners.
namespace wt {

inline constexpr const char* kPeersHeader = "common/peers.cuh";

enum class Topology { kNvswitch, kNvlink, kPcie, kSharedGpu, kNoPeers };
inline constexpr std::array kTopologyNames{"nvswitch", "nvlink", "pcie", "shared_gpu", "no_peers"};

// The buffers that NCCL can work on. Each level includes those before it.
enum class NcclSupport { kAbsent, kOrdinary, kSymmetric };
inline constexpr std::array kNcclSupportNames{"absent", "ordinary", "symmetric"};

// They are an operation's last options, in this order.
inline constexpr std::size_t kGroupOptions = 3;
struct GroupOptions {
  int ranks = 1;
  Topology topology = Topology::kSharedGpu;
  NcclSupport nccl = NcclSupport::kAbsent;
  int nccl_version = 0;  // as ncclGetVersion gives it
};

// NCCL's version is the last dimension, and not an option, so that a winner still serves under another version.
Problem with_group(const Operation& operation, Problem problem, const GroupOptions& group);
int ranks_of(const Operation& operation, const Options& options);

// The first requirement of a route that the options break, if any.
const Constraint* obstacle_to(const Route& route, const Values& values);

}  // namespace wt
