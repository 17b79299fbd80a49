#include "runtime/precedents.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "runtime/binder.hpp"

namespace wt {
namespace {

// The arguments have not been checked yet.
inline std::uint64_t hash_of(std::span<const warptune_argument> arguments) {
  std::uint64_t hash = arguments.size();
  for (const warptune_argument& argument : arguments) {
    const std::size_t rank = std::min(static_cast<std::size_t>(argument.rank), kMaxRank);
    for (std::size_t axis = 0; axis < rank; ++axis)
      hash = (hash + static_cast<std::uint64_t>(argument.shape[axis])) * 0x9e3779b97f4a7c15;
  }
  return hash ^ hash >> 32;
}

}  // namespace

Precedents::Precedents(const Operation& operation)
    : operation_(operation), slot_count_(slot::argument(operation.arguments.size()) - slot::dimension(0)) {}

inline bool Precedents::Given::is_like(const warptune_argument& argument) const {
  if (argument.dtype != dtype || argument.rank != rank) return false;
  for (int axis = 0; axis < rank; ++axis) {
    if (argument.shape[axis] != axes[axis][0] || argument.strides[axis] != axes[axis][1]) return false;
  }
  return argument.name != nullptr && same_name(name, argument.name);
}

bool Precedents::bind(std::span<const warptune_argument> arguments, Values& call) const {
  const Precedent* precedent = by_shapes_.find(hash_of(arguments));
  if (precedent == nullptr || precedent->count != arguments.size()) return false;
  std::memcpy(&call[slot::dimension(0)], &precedent->call[slot::dimension(0)], slot_count_ * sizeof(call[0]));
  call[slot::kScratch] = 0;
  call[slot::kScratchBytes] = precedent->call[slot::kScratchBytes];
  const Given* given = precedent->given.data();
  for (const warptune_argument& argument : arguments) {
    if (!given->is_like(argument)) return false;
    const auto address = std::bit_cast<std::int64_t>(argument.data);
    if (given->alignment != 0) {
      if (address == 0 || (address & (given->alignment - 1)) != 0) return false;
      call[given->address_slot] = address;
    } else if (address != 0 || (given->rank == 0 && std::bit_cast<std::int64_t>(argument.number) !=
                                                        std::bit_cast<std::int64_t>(given->number))) {
      return false;
    }
    ++given;
  }
  return true;
}

Precedents::Given Precedents::describe(const warptune_argument& argument) const {
  Given given{kScratchName, argument.dtype, argument.rank, slot::kScratch, kScratchAlignment, argument.number};
  for (int axis = 0; axis < argument.rank; ++axis) given.axes[axis] = {argument.shape[axis], argument.strides[axis]};
  if (const auto index = index_of(operation_.arguments, argument.name)) {
    given.name = operation_.arguments[*index].name.c_str();
    given.address_slot = slot::argument(*index);
    if (argument.data != nullptr) given.alignment = info(static_cast<Dtype>(argument.dtype)).bytes;
  } else if (const auto dimension = index_of(operation_.dimensions, argument.name)) {
    given.name = operation_.dimensions[*dimension].name.c_str();
  }
  if (argument.data == nullptr) given.alignment = 0;
  return given;
}

void Precedents::add(std::span<const warptune_argument> arguments, const Values& call) {
  if (arguments.size() > kMaxArguments || used_.load(std::memory_order_relaxed) >= kCapacity) return;
  // One for each set of shapes, so that a number that changes with every call does not use them up.
  const std::uint64_t hash = hash_of(arguments);
  if (by_shapes_.find(hash) != nullptr) return;
  const std::size_t place = used_.fetch_add(1, std::memory_order_relaxed);
  if (place >= kCapacity) return;
  Precedent& precedent = (*precedents_)[place];
  precedent.count = arguments.size();
  std::memcpy(&precedent.call, &call, sizeof(call));  // some slots are not set
  for (std::size_t i = 0; i < arguments.size(); ++i) precedent.given[i] = describe(arguments[i]);
  by_shapes_.remember(hash, &precedent);
}

}  // namespace wt
