#pragma once

#include <array>
#include <bitset>
#include <cstdint>

namespace wt {

inline constexpr std::size_t kMaxDimensions = 12;
inline constexpr std::size_t kMaxOptions = 16;
inline constexpr std::size_t kMaxParameters = 16;
inline constexpr std::size_t kMaxArguments = 20;
inline constexpr std::size_t kMaxRank = 6;
inline constexpr std::size_t kMaxPeers = 8;

// Every number that describes a call has a fixed slot. Formulas read slots, and a kernel's arguments are copied from
// them.
namespace slot {

inline constexpr std::size_t kArch = 0;
inline constexpr std::size_t kSms = 1;
inline constexpr std::size_t kSharedBytes = 2;
inline constexpr std::size_t kScratch = 3;
inline constexpr std::size_t kScratchBytes = 4;

constexpr std::size_t option(std::size_t index) { return 5 + index; }
constexpr std::size_t parameter(std::size_t index) { return option(kMaxOptions) + index; }
constexpr std::size_t dimension(std::size_t index) { return parameter(kMaxParameters) + index; }
// A tensor's address, or a scalar's bits.
constexpr std::size_t argument(std::size_t index) { return dimension(kMaxDimensions) + index * kMaxRank; }
constexpr std::size_t stride(std::size_t index, std::size_t axis) { return argument(index) + 1 + axis; }
// Where a reference writes what it expects of an output.
constexpr std::size_t expected(std::size_t index) { return argument(kMaxArguments) + index; }

// What a group gives each call of a collective operation: the members of `Peers` (common/peers.cuh), in their order.
enum Peer : std::size_t {
  kOwnRank = expected(kMaxArguments),
  kRankCount,
  kSourceRank,
  kPeerBytes,
  kTimeoutNs,
  kSignature,
  kStatus,
  kOrdinaryBuffer,
  kSymmetricBuffer,
  kOwnBuffer,
  kFirstBuffer,
};
inline constexpr std::size_t kCommunicator = kFirstBuffer + kMaxPeers;

inline constexpr std::size_t kCount = kCommunicator + 1;

}  // namespace slot

using Values = std::array<std::int64_t, slot::kCount>;
using SlotSet = std::bitset<slot::kCount>;

inline SlotSet slots_between(std::size_t first, std::size_t end) {
  return (~SlotSet() >> (slot::kCount - (end - first))) << first;
}

inline SlotSet gpu_slots() { return slots_between(slot::kArch, slot::kScratch); }
inline SlotSet option_slots() { return slots_between(slot::option(0), slot::option(kMaxOptions)); }
inline SlotSet parameter_slots() { return slots_between(slot::parameter(0), slot::parameter(kMaxParameters)); }
inline SlotSet dimension_slots() { return slots_between(slot::dimension(0), slot::dimension(kMaxDimensions)); }

// What is fixed for a loaded kernel. The rest changes from call to call.
inline SlotSet kernel_slots() { return gpu_slots() | option_slots() | parameter_slots(); }

}  // namespace wt
