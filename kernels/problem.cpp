#include "kernels/problem.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {

float dimension_distance(LookupRole role, std::int64_t wanted, std::int64_t tuned) {
  if (role == LookupRole::kIgnored || wanted == tuned) return 0;
  const float doublings = std::abs(std::log2((static_cast<float>(wanted) + 1) / (static_cast<float>(tuned) + 1)));
  // Tiles that were chosen for a larger size still cover the call. Those for a smaller one must repeat their work.
  return role == LookupRole::kNearest && wanted > tuned ? 2 * doublings + 2 : doublings;
}

double shape_distance(const Operation& operation, const Dimensions& wanted, const Dimensions& tuned) {
  double doublings = 0;
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i)
    doublings += dimension_distance(operation.dimensions[i].lookup, wanted[i], tuned[i]);
  return doublings;
}

double peak_flops_per_us(const Operation& operation, const Values& values, const Gpu& gpu) {
  return static_cast<double>(operation.flops_per_clock(values)) * gpu.sms * gpu.clock_mhz;
}

Values option_values(const Options& options, const Gpu& gpu) {
  Values values{};
  values[slot::kArch] = gpu.arch;
  values[slot::kSms] = gpu.sms;
  values[slot::kSharedBytes] = gpu.shared_bytes;
  std::ranges::copy(options, &values[slot::option(0)]);
  return values;
}

SlotSet fixed_slots(const Operation& operation, const Values& values) {
  SlotSet slots = kernel_slots();
  for (std::size_t i = 0; i < operation.arguments.size(); ++i) {
    if (operation.arguments[i].present(values) == 0) slots |= slots_between(slot::argument(i), slot::argument(i + 1));
  }
  return slots;
}

void set_dense_layout(const Operation& operation, Values& values) {
  for (std::size_t i = 0; i < operation.arguments.size(); ++i) {
    const Argument& argument = operation.arguments[i];
    if (argument.is_scalar() || argument.present(values) == 0) continue;
    values[slot::argument(i)] = static_cast<std::int64_t>(i + 1) << 40;
    std::int64_t elements = 1;
    for (std::size_t axis = argument.shape.size(); axis-- > 0;) {
      if (axis + 1 < argument.shape.size()) values[slot::stride(i, axis)] = elements;
      const std::int64_t extent = argument.shape[axis](values);
      if (extent < 0) reject("axis {} of {} would have the size {}", axis, argument.name, extent);
      if (__builtin_mul_overflow(elements, extent, &elements))
        reject("{} would be too large to address", argument.name);
    }
  }
}

Values problem_values(const Operation& operation, const Problem& problem, const Gpu& gpu) {
  Values values = option_values(problem.options, gpu);
  std::ranges::copy(problem.dimensions, &values[slot::dimension(0)]);
  set_dense_layout(operation, values);
  for (std::size_t i = 0; i < operation.arguments.size(); ++i) {
    const Argument& argument = operation.arguments[i];
    if (argument.is_scalar()) values[slot::argument(i)] = scalar_bits(dtype_of(argument, values), argument.example);
  }
  return values;
}

void check_problem(const Operation& operation, const Problem& problem, const Gpu& gpu) {
  constexpr double kMaxTensorBytes = 1ULL << 40;
  const Values values = problem_values(operation, problem, gpu);
  for (const Argument& argument : operation.arguments) {
    if (argument.present(values) == 0) continue;
    double bytes = info(dtype_of(argument, values)).bytes;
    for (const Formula& extent : argument.shape) bytes *= static_cast<double>(extent(values));
    if (bytes > kMaxTensorBytes)
      reject("{} would take {:.0f} GiB; the limit is 1024", argument.name, bytes / (1 << 30));
  }
  for (const Constraint& requirement : operation.requirements) {
    if (requirement.holds(values) == 0) reject("{}", requirement.complaint);
  }
}

Dtype dtype_of(const Argument& argument, const Values& values) {
  const std::int64_t code = argument.dtype(values);
  if (!is_dtype(code)) reject("the dtype of {}, {}, gives no dtype", argument.name, quote(argument.dtype.text()));
  return static_cast<Dtype>(code);
}

std::int64_t scalar_bits(Dtype dtype, double value) {
  if (dtype == Dtype::kFp32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (dtype == Dtype::kFp64) return std::bit_cast<std::int64_t>(value);
  const double limit = dtype == Dtype::kI32 ? 0x1p31 : 0x1p53;
  const bool in_range = value >= -limit && value < limit;
  if (!in_range || value != static_cast<double>(static_cast<std::int64_t>(value)))
    reject("{} is no {}", value, info(dtype).name);
  return static_cast<std::int64_t>(value);
}

}  // namespace wt
