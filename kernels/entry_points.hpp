#pragma once

#include "kernels/compiler.hpp"

namespace wt {

// The first step whose kernel the cubin lacks, going by ptxas's log, so that no GPU is needed.
inline const Step* step_without_kernel(const Template& kernel, const Cubin& cubin) {
  for (const Step& step : kernel.steps) {
    if (cubin.log.find("entry function '" + step.kernel + "'") == std::string::npos) return &step;
  }
  return nullptr;
}

}  // namespace wt
