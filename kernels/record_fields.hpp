#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace wt {

// The columns that stand beside a problem's dimensions and options in exports, so that neither may take these names.
inline constexpr std::array<std::string_view, 18> kRecordFields{
    "op",          "template",    "config", "origin",   "time_us",    "default_us",
    "baseline_us", "fingerprint", "gpu",    "gpu_arch", "gpu_sms",    "gpu_shared_bytes",
    "gpu_gbs",     "gpu_mhz",     "calls",  "library",  "library_us", "is_fallback"};

constexpr bool is_record_field(std::string_view name) {
  return std::ranges::find(kRecordFields, name) != kRecordFields.end();
}

}  // namespace wt
