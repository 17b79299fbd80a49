#include "runtime/binder.hpp"

#include <bit>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

static_assert(WARPTUNE_MAX_RANK == kMaxRank && WARPTUNE_FP8 == static_cast<int>(Dtype::kFp8) &&
              WARPTUNE_I64 == static_cast<int>(Dtype::kI64));

constexpr std::int64_t kMaxStride = std::int64_t{1} << 36;  // TMA takes strides below 2^40 bytes

std::int64_t extent(const warptune_argument& tensor, std::size_t axis) {
  return static_cast<int>(axis) < tensor.rank ? tensor.shape[axis] : 1;
}

void bind_scalar(const warptune_argument& scalar, Dtype dtype, std::int64_t& slot) {
  if (scalar.rank != 0 || scalar.data != nullptr) reject("{} must be a number, not a tensor", scalar.name);
  slot = in_context(scalar.name, [&] { return scalar_bits(dtype, scalar.number); });
}

}  // namespace

Binder::Binder(const Operation& operation, const Options& options)
    : operation_(operation), options_(options_text(operation, options)) {
  const Values values = option_values(options, Gpu());
  for (std::size_t i = 0; i < operation.arguments.size(); ++i) {
    const Argument& argument = operation.arguments[i];
    if (argument.present(values) == 0) continue;
    Expectation expected{
        argument.name, i, info(dtype_of(argument, values)), {}, {}, argument.access_for(values) != Access::kIn};
    for (std::size_t axis = 0; axis < argument.shape.size(); ++axis) {
      expected.shape.push_back(argument.shape[axis].given(values, option_slots()));
      const auto slot = expected.shape.back().as_slot();
      expected.dimension[axis] = slot ? static_cast<int>(*slot - slot::dimension(0)) : -1;
      if (!slot) computed_axes_.emplace_back(expectations_.size(), axis);
      if (slot || expected.shape.back().as_constant().value_or(1) != 1)
        expected.least_rank = static_cast<int>(axis) + 1;
    }
    expectations_.push_back(std::move(expected));
  }
  for (const Dimension& dimension : operation.dimensions) {
    auto& size = default_sizes_.emplace_back(dimension.default_value);
    if (size) size = size->given(values, option_slots());
  }
}

void Binder::bind(std::span<const warptune_argument> arguments, Values& call) const {
  Progress progress;
  call[slot::kScratch] = call[slot::kScratchBytes] = 0;
  const std::size_t count = expectations_.size();
  std::size_t next = 0;  // callers mostly keep the manifest's order
  for (const warptune_argument& argument : arguments) {
    if (argument.name == nullptr) reject("an argument of {} has no name", operation_.name);
    std::size_t at = next;
    if (at >= count || !same_name(expectations_[at].name.c_str(), argument.name)) {
      at = index_of(expectations_, argument.name).value_or(count);
    }
    if (at == count) {
      bind_other(argument, progress, call);
      continue;
    }
    next = at + 1;
    if ((progress.given_bits >> at & 1) != 0) reject("{} is given twice", argument.name);
    progress.given_bits |= 1U << at;
    progress.given[at] = &argument;
    const Expectation& expected = expectations_[at];
    if (expected.shape.empty()) {
      bind_scalar(argument, expected.dtype.dtype, call[slot::argument(expected.index)]);
    } else {
      bind_tensor(expected, argument, progress, call);
    }
  }
  check_complete(progress, call);
}

void Binder::bind_other(const warptune_argument& argument, Progress& progress, Values& call) const {
  if (same_name(argument.name, kScratchName)) {
    call[slot::kScratch] = std::bit_cast<std::int64_t>(argument.data);
    if (argument.rank != 1 || argument.dtype != WARPTUNE_U8 || call[slot::kScratch] % kScratchAlignment != 0) {
      reject("scratch must be a u8 tensor with one axis, aligned to {} bytes", kScratchAlignment);
    }
    call[slot::kScratchBytes] = argument.data != nullptr ? argument.shape[0] : 0;
  } else if (const auto dimension = index_of(operation_.dimensions, argument.name)) {
    std::int64_t size = 0;
    bind_scalar(argument, Dtype::kI64, size);
    bind_dimension(*dimension, size, argument.name, progress, call);
  } else {
    reject("{} with {} has no argument {}; it takes: {}", operation_.name, quote(options_), quote(argument.name),
           names_of(expectations_));
  }
}

[[gnu::always_inline]] inline void Binder::bind_dimension(std::size_t dimension, std::int64_t size, const char* source,
                                                          Progress& progress, Values& call) const {
  const Dimension& declared = operation_.dimensions[dimension];
  std::int64_t& bound = call[slot::dimension(dimension)];
  if ((progress.sized_bits >> dimension & 1) != 0) {
    const char* first = progress.sized_by[dimension];
    if (size != bound)
      reject("{} has {} = {}, but {} has {} = {}", source, declared.name, size, first, declared.name, bound);
    return;
  }
  if (size < 0 || size > declared.max)
    reject("{} has {} = {}, outside 0 to {}", source, declared.name, size, declared.max);
  progress.sized_bits |= 1U << dimension;
  progress.sized_by[dimension] = source;
  bound = size;
}

[[gnu::always_inline]] inline void Binder::bind_tensor(const Expectation& expected, const warptune_argument& tensor,
                                                       Progress& progress, Values& call) const {
  const std::size_t rank = expected.shape.size();
  if (tensor.rank != static_cast<int>(rank)) {
    if (tensor.rank == 0 && tensor.data == nullptr) reject("{} must be a tensor, not a number", tensor.name);
    if (tensor.rank < expected.least_rank || tensor.rank > static_cast<int>(rank))
      reject("{} must have {} axes, not {}", tensor.name, rank, tensor.rank);
  }
  if (tensor.dtype != static_cast<int>(expected.dtype.dtype)) {
    reject("{} must be {}, not {}", tensor.name, expected.dtype.name,
           is_dtype(tensor.dtype) ? info(static_cast<Dtype>(tensor.dtype)).name : "an unknown dtype");
  }
  bool is_empty = false;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (expected.dimension[axis] >= 0)
      bind_dimension(expected.dimension[axis], tensor.shape[axis], tensor.name, progress, call);
    is_empty |= tensor.shape[axis] == 0;
  }

  const std::int64_t address = call[slot::argument(expected.index)] = std::bit_cast<std::int64_t>(tensor.data);
  const std::int64_t row = extent(tensor, rank - 1);
  if (!is_empty) {
    if (address == 0) reject("{} is a null pointer", tensor.name);
    if ((address & (expected.dtype.bytes - 1)) != 0)
      reject("{} is not aligned to its {}-byte elements", tensor.name, expected.dtype.bytes);
    if (row > 1 && tensor.strides[rank - 1] != 1)
      reject("the last axis of {} must have stride 1, not {}", tensor.name, tensor.strides[rank - 1]);
  }
  for (std::size_t axis = 0; axis + 1 < rank; ++axis) {
    // Frameworks give any stride to an axis that is never stepped along.
    const std::int64_t stride = is_empty || extent(tensor, axis) == 1 ? row : tensor.strides[axis];
    const std::int64_t least = expected.is_written ? row : 0;
    if (stride < least || stride >= kMaxStride) {
      reject("axis {} of {} has stride {}, outside {} to {}", axis, tensor.name, stride, least, kMaxStride - 1);
    }
    call[slot::stride(expected.index, axis)] = stride;
  }
}

inline void Binder::check_complete(Progress& progress, Values& call) const {
  if (const std::size_t absent = std::countr_one(progress.given_bits); absent < expectations_.size()) {
    reject("{} with {} needs the argument {}", operation_.name, quote(options_), expectations_[absent].name);
  }
  for (std::size_t absent = 0; (absent = std::countr_one(progress.sized_bits)) < default_sizes_.size();) {
    const std::optional<Formula>& size = default_sizes_[absent];
    if (!size) reject("{} needs the number {}", operation_.name, operation_.dimensions[absent].name);
    bind_dimension(absent, (*size)(call), "the default", progress, call);
  }
  for (const auto& [at, axis] : computed_axes_) {
    const std::int64_t size = expectations_[at].shape[axis](call);
    const std::int64_t given = extent(*progress.given[at], axis);
    if (given != size) reject("axis {} of {} must have size {}, not {}", axis, expectations_[at].name, size, given);
  }
}

}  // namespace wt
