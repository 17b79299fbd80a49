#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace wt {

// The numbers are those of warptune_dtype, and the values of these names in formulas and kernels.
enum class Dtype : std::int32_t { kFp8 = 1, kBf16, kFp16, kFp32, kFp64, kU8, kI32, kI64 };

struct DtypeInfo {
  Dtype dtype;
  std::string_view name;
  int bytes;
};

inline constexpr std::array<DtypeInfo, 8> kDtypes{{{Dtype::kFp8, "fp8", 1},
                                                   {Dtype::kBf16, "bf16", 2},
                                                   {Dtype::kFp16, "fp16", 2},
                                                   {Dtype::kFp32, "fp32", 4},
                                                   {Dtype::kFp64, "fp64", 8},
                                                   {Dtype::kU8, "u8", 1},
                                                   {Dtype::kI32, "i32", 4},
                                                   {Dtype::kI64, "i64", 8}}};

constexpr bool is_dtype(std::int64_t code) { return code >= 1 && code <= static_cast<std::int64_t>(kDtypes.size()); }
constexpr const DtypeInfo& info(Dtype dtype) { return kDtypes[static_cast<std::size_t>(dtype) - 1]; }

}  // namespace wt
