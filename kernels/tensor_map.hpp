#pragma once

#include <cuda.h>

#include "kernels/problem.hpp"

namespace wt {

// Encodes one of a kernel's tensor maps for each call.
class TensorMapPlan {
 public:
  static constexpr std::int64_t kAlignment = 16;  // of the tensor's address and strides, in bytes

  // Reads the GPU, the options and the parameters from `values`.
  TensorMapPlan(const Operation& operation, const TensorMapSpec& spec, const Values& values);

  [[nodiscard]] std::size_t address_slot() const { return slot::argument(argument_); }
  [[nodiscard]] bool is_present() const { return is_present_; }
  [[nodiscard]] bool is_optional() const { return is_optional_; }
  // Whether the call's address and strides suit the template. Its requirements state the same, but a launch has no time
  // for those formulas.
  [[nodiscard]] bool admits(const Values& call) const { return is_optional_ || !is_present_ || is_aligned(call); }
  // Whether an admitted call has this map.
  [[nodiscard]] bool is_usable(const Values& call) const {
    return is_present_ && (!is_optional_ || (has_valid_extents(call) && is_aligned(call)));
  }

  // Only for a call that has the map.
  void encode(const Values& call, CUtensorMap& map) const;

 private:
  [[nodiscard]] bool has_valid_extents(const Values& call) const;
  [[nodiscard]] bool is_aligned(const Values& call) const;
  // The driver counts axes from the innermost.
  [[nodiscard]] cuuint64_t stride_bytes(std::size_t axis, const Values& call) const {
    return call[slot::stride(argument_, rank_ - 2 - axis)] * element_bytes_;
  }

  std::size_t argument_;
  std::size_t rank_;
  std::int64_t element_bytes_;
  bool is_present_;
  bool is_optional_;
  std::array<Formula, 5> extents_;
  std::array<Formula, 5> box_;
  CUtensorMapSwizzle swizzle_{};
  CUtensorMapL2promotion l2_promotion_{};
};

}  // namespace wt
