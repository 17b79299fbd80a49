#include "base/gpu.hpp"

#include <algorithm>
#include <array>

#include "base/driver.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::string_view kWordBreaks = " -_";

}  // namespace

std::span<const GpuProfile> gpu_profiles() {
  static const std::array<GpuProfile, 7> profiles{{
      {"a100", {"NVIDIA A100-SXM4-80GB", 80, 108, 163 << 10, 2039, 1410}},
      {"l40s", {"NVIDIA L40S", 89, 142, 99 << 10, 864, 2520}},
      {"rtx4090", {"NVIDIA GeForce RTX 4090", 89, 128, 99 << 10, 1008, 2520}},
      {"h100", {"NVIDIA H100 80GB HBM3", 90, 132, 227 << 10, 3352, 1980}},
      {"h200", {"NVIDIA H200", 90, 132, 227 << 10, 4814, 1980}},
      {"b200", {"NVIDIA B200", 100, 148, 227 << 10, 8000, 1965}},
      {"rtx5090", {"NVIDIA GeForce RTX 5090", 120, 170, 99 << 10, 1792, 2407}},
  }};
  return profiles;
}

std::optional<Gpu> find_profile(std::string_view name) {
  const auto profiles = gpu_profiles();
  const auto is_named = [&](const GpuProfile& profile) { return answers_to(profile.gpu, name); };
  if (std::ranges::count_if(profiles, is_named) != 1) return std::nullopt;
  return std::ranges::find_if(profiles, is_named)->gpu;
}

Gpu require_profile(std::string_view name) {
  if (auto profile = find_profile(name)) return *profile;
  reject("no GPU here answers to {}, and --gpu knows only these without one: {}", quote(name),
         names_of(gpu_profiles()));
}

bool answers_to(const Gpu& gpu, std::string_view wanted) {
  std::string squeezed;
  for (const std::string_view word : split(wanted, kWordBreaks)) squeezed += lower(word);
  const auto words = split(gpu.name, kWordBreaks);
  for (std::size_t first = 0; first < words.size(); ++first) {
    std::string run;
    for (std::size_t last = first; last < words.size() && run.size() < squeezed.size(); ++last) {
      run += lower(words[last]);
      if (run == squeezed) return true;
    }
  }
  return false;
}

Gpu query_gpu(int ordinal) {
  CUdevice device = 0;
  WT_CUDA(cuDeviceGet(&device, ordinal));
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    WT_CUDA(cuDeviceGetAttribute(&value, which, device));
    return value;
  };
  std::array<char, 256> name{};
  WT_CUDA(cuDeviceGetName(name.data(), name.size(), device));
  // Memory moves on both edges of its clock, which the driver gives in kHz.
  const double bytes_per_second = 2e3 * attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                                  attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  return {.name = name.data(),
          .arch = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .sms = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
          .bandwidth_gbs = static_cast<int>(bytes_per_second / 1e9),
          .clock_mhz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000};
}

std::vector<Gpu> local_gpus() {
  int count = 0;
  WT_CUDA(cuDeviceGetCount(&count));
  std::vector<Gpu> gpus;
  gpus.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) gpus.push_back(query_gpu(ordinal));
  return gpus;
}

}  // namespace wt
