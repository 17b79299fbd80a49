#pragma once

#include "base/dtype.hpp"
#include "base/gpu.hpp"
#include "kernels/operation.hpp"

namespace wt {

using Dimensions = std::array<std::int64_t, kMaxDimensions>;
using Options = std::array<std::int64_t, kMaxOptions>;

// One call of an operation, apart from where its tensors lie. Unused entries are zero.
struct Problem {
  Dimensions dimensions{};
  Options options{};

  auto operator<=>(const Problem&) const = default;
};

// What stands in for a dimension that the text leaves out, and that has no default.
enum class Missing { kIsError, kIsExample };

// Reads "m=16 n=8192 dtype=fp8". Options that it leaves out take their defaults.
Problem parse_problem(const Operation& operation, std::string_view text, Missing missing = Missing::kIsError);

// Reads "m=1,16 n=8192 dtype=fp8,bf16" as every combination.
std::vector<Problem> parse_problems(const Operation& operation, std::string_view text,
                                    Missing missing = Missing::kIsError);

Options parse_options(const Operation& operation, std::string_view text);

// In full, as the cache keys it.
std::string problem_text(const Operation& operation, const Problem& problem);
std::string options_text(const Operation& operation, const Options& options);
// Without the dimensions and options that have their default value.
std::string brief_text(const Operation& operation, const Problem& problem);
// The same, after the operation's name.
std::string title_of(const Operation& operation, const Problem& problem);

// How badly a config that was tuned for one size of a dimension may fit another.
float dimension_distance(LookupRole role, std::int64_t wanted, std::int64_t tuned);
// Its sum over the dimensions.
double shape_distance(const Operation& operation, const Dimensions& wanted, const Dimensions& tuned);

double peak_flops_per_us(const Operation& operation, const Values& values, const Gpu& gpu);

// The slots of a call with dense, aligned tensors.
Values problem_values(const Operation& operation, const Problem& problem, const Gpu& gpu);
Values option_values(const Options& options, const Gpu& gpu);
void set_dense_layout(const Operation& operation, Values& values);

// The slots that no call to a loaded kernel sets: kernel_slots, and those of the arguments that its options leave out.
SlotSet fixed_slots(const Operation& operation, const Values& values);

// Throws unless the operation can do this problem on this GPU.
void check_problem(const Operation& operation, const Problem& problem, const Gpu& gpu);

Dtype dtype_of(const Argument& argument, const Values& values);
// A scalar argument as its slot holds it.
std::int64_t scalar_bits(Dtype dtype, double value);

}  // namespace wt
