#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wt {

// A kind of GPU. The driver's name tells apart cards that differ in their memory system, and MIG slices.
struct Gpu {
  std::string name;
  int arch = 0;  // 90 for compute capability 9.0
  int sms = 0;
  int shared_bytes = 0;  // the most that one block may have
  int bandwidth_gbs = 0;
  int clock_mhz = 0;

  bool operator==(const Gpu& other) const { return name == other.name && arch == other.arch && sms == other.sms; }
};

// A GPU that can be a target without being present.
struct GpuProfile {
  std::string_view name;
  Gpu gpu;
};

std::span<const GpuProfile> gpu_profiles();
std::optional<Gpu> find_profile(std::string_view name);
// The same. The error lists the known ones.
Gpu require_profile(std::string_view name);

// Whether `wanted` ("h100", "RTX 4090") is a run of whole words in the GPU's name, in any letter case.
bool answers_to(const Gpu& gpu, std::string_view wanted);

// These start CUDA, and throw where there is no driver or no GPU.
Gpu query_gpu(int ordinal);
std::vector<Gpu> local_gpus();

}  // namespace wt
