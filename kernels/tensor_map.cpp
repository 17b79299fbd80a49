#include "kernels/tensor_map.hpp"

#include <algorithm>
#include <bit>

#include "base/driver.hpp"
#include "base/error.hpp"

namespace wt {
namespace {

// The driver numbers these choices in the order of their sizes.
int size_code(const char* what, std::int64_t bytes, std::array<std::int64_t, 4> sizes) {
  const auto* found = std::ranges::find(sizes, bytes);
  if (found == sizes.end()) reject("{} must be one of {}, not {}", what, fmt::join(sizes, ", "), bytes);
  return static_cast<int>(found - sizes.begin());
}

// A copy only moves bits, so the element's size is all that matters.
CUtensorMapDataType data_type(std::int64_t bytes) {
  constexpr std::array kTypes{CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16,
                              CU_TENSOR_MAP_DATA_TYPE_UINT32, CU_TENSOR_MAP_DATA_TYPE_UINT64};
  return kTypes[std::countr_zero(static_cast<unsigned>(bytes))];
}

}  // namespace

TensorMapPlan::TensorMapPlan(const Operation& operation, const TensorMapSpec& spec, const Values& values)
    : argument_(spec.argument),
      rank_(spec.box.size()),
      element_bytes_(info(dtype_of(operation.arguments[argument_], values)).bytes),
      is_present_(spec.present(values) != 0),
      is_optional_(spec.is_optional) {
  if (!is_present_) return;
  swizzle_ = static_cast<CUtensorMapSwizzle>(size_code("swizzle", spec.swizzle(values), {0, 32, 64, 128}));
  l2_promotion_ =
      static_cast<CUtensorMapL2promotion>(size_code("l2_promotion", spec.l2_promotion(values), {0, 64, 128, 256}));
  for (std::size_t i = 0; i < rank_; ++i) {
    box_[i] = spec.box[rank_ - 1 - i].given(values, kernel_slots());
    extents_[i] = operation.arguments[argument_].shape[rank_ - 1 - i].given(values, kernel_slots());
  }
}

bool TensorMapPlan::has_valid_extents(const Values& call) const {
  return std::all_of(extents_.begin(), extents_.begin() + rank_,
                     [&](const Formula& extent) { return (extent(call) - 1) >> 32 == 0; });
}

bool TensorMapPlan::is_aligned(const Values& call) const {
  const auto row_bytes = static_cast<cuuint64_t>(extents_[0](call) * element_bytes_);
  for (std::size_t i = 0; i + 1 < rank_; ++i) {
    const cuuint64_t stride = stride_bytes(i, call);
    if ((stride % kAlignment != 0 || stride < row_bytes) && extents_[i + 1](call) != 1) return false;
  }
  return call[address_slot()] % kAlignment == 0;
}

void TensorMapPlan::encode(const Values& call, CUtensorMap& map) const {
  static constexpr std::array<cuuint32_t, 5> kUnitSteps{1, 1, 1, 1, 1};
  std::array<cuuint64_t, 5> extents{};
  std::array<cuuint64_t, 4> strides{};
  std::array<cuuint32_t, 5> box{};
  for (std::size_t i = 0; i < rank_; ++i) {
    extents[i] = extents_[i](call);
    box[i] = static_cast<cuuint32_t>(box_[i](call));
    // An axis of extent 1 is never stepped along, but the driver checks its stride too.
    if (i > 0)
      strides[i - 1] = extents[i] == 1 ? (extents[0] * element_bytes_ + kAlignment - 1) / kAlignment * kAlignment
                                       : stride_bytes(i - 1, call);
  }
  WT_CUDA(cuTensorMapEncodeTiled(&map, data_type(element_bytes_), rank_, std::bit_cast<void*>(call[address_slot()]),
                                 extents.data(), strides.data(), box.data(), kUnitSteps.data(),
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_, l2_promotion_,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

}  // namespace wt
