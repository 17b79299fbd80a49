#pragma once

#include "cache/recording.hpp"

namespace wt {

// Reads a cache file of Kernel Tuner (https://github.com/KernelTuner/kernel_tuner). A run that was interrupted leaves
// its file unclosed; every whole entry of such a file counts.
Recording parse_kernel_tuner_cache(std::string text);

}  // namespace wt
