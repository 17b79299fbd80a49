#pragma once

#include "kernels/prelude.hpp"

namespace wt {

struct Cubin {
  std::string key;  // of the CompileJob
  std::string compiler;
  std::string image;
  std::string log;  // with ptxas's counts of registers and spills
};

// Such as "nvrtc 13.0". Loads NVRTC, as `compile` does.
const std::string& compiler_version();

// An error's message is NVRTC's log, from its first error on.
Cubin compile(const CompileJob& job);

// What ptxas noted that costs speed: spills, and serialised wgmma.
std::vector<std::string> performance_warnings(const Cubin& cubin);

// The first step whose kernel the cubin lacks, going by ptxas's log, so that no GPU is needed.
const Step* step_without_kernel(const Template& kernel, const Cubin& cubin);

}  // namespace wt
