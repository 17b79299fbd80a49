#pragma once

#include "tuner/workbench.hpp"

namespace wt::test {

// One problem as it lies in memory, and the configs to run on it.
struct Case {
  Problem problem;
  Placement placement;
  // It may have fewer SMs than the card, so that a small problem too makes blocks take several turns.
  Gpu gpu;
  std::vector<Config> configs;
};

struct SampleSize {
  std::size_t shapes;
  double most_bytes;  // of a problem's tensors
  double most_flops;
};

// Cases that one cubin of the template serves, drawn from all that its requirements allow. Where `is_default`, the
// cubin is one that an untuned call gets. Empty if no problem of that size fits the template.
std::vector<Case> draw_sample(const Operation& operation, std::uint32_t template_index, const Gpu& gpu, SampleSize size,
                              std::uint64_t seed, bool is_default);

// From a tensor's first element to the end of its last.
std::int64_t span_bytes(const Operation& operation, std::size_t argument_index, const Values& call);

}  // namespace wt::test
