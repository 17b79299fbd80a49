#pragma once

#include <cuda.h>

#include "kernels/compiler.hpp"
#include "kernels/tensor_map.hpp"

namespace wt {

// A kernel in `cubin`, ready for the current device. The cubin stays loaded for the life of the process, since a graph
// may use it at any later time.
CUkernel load_kernel(const Cubin& cubin, const std::string& name);

// A config's launches, with all that does not change between calls folded in. The tuner and the runtime both launch
// through this, and it allocates nothing once built.
class LaunchPlan {
 public:
  // The bytes of a kernel's `Arguments` struct.
  struct alignas(64) Arguments {
    std::array<std::int64_t, 8 * sizeof(CUtensorMap) / 8 + 2 * slot::kCount> words;
  };

  // One step, as the driver takes it.
  struct DriverCall {
    CUfunction function;
    CUlaunchConfig config;
    std::array<CUlaunchAttribute, 2> attributes;
  };

  // Reads the GPU, the options and the parameters from `values`. Needs no GPU.
  LaunchPlan(const Operation& operation, const Template& kernel, const Values& values);

  void load(const Cubin& cubin);
  // Speeds up later calls like this admitted one. Not while another thread launches.
  void expect_calls_like(const Values& call);

  // Whether the call meets the template's requirements.
  [[nodiscard]] bool admits(const Values& call) const;
  // The same, for a call whose dimensions are known to meet them.
  [[nodiscard]] bool admits_layout(const Values& call) const;
  [[nodiscard]] std::int64_t scratch_bytes(const Values& call) const { return scratch_bytes_(call); }

  void launch(const Values& call, CUstream stream) const;

  // Whether the call has the expected one's sizes, strides and tensor maps, and is admitted as that was.
  [[nodiscard]] bool is_as_expected(const Values& call) const;
  // Only for such a call.
  void launch_as_expected(const Values& call, CUstream stream) const;

  // The two halves of `launch`. `prepare` returns false for an empty grid.
  void pack(const Values& call, Arguments& arguments) const;
  bool prepare(std::size_t step, const Values& call, CUstream stream, DriverCall& result) const;
  [[nodiscard]] std::size_t step_count() const { return steps_.size(); }

 private:
  // Eight bytes of the arguments: a parameter's 32 bits, or a slot of the call.
  struct Word {
    bool is_fixed;
    std::uint32_t value;
  };

  // One call, prepared in full. Another with the same sizes and strides needs only its addresses and scalars put in.
  struct Rehearsal {
    struct Source {
      std::size_t slot;
      std::int64_t value_or_place;
    };
    std::vector<Source> same;       // a slot, and the value that it must have
    std::vector<Source> addressed;  // the slot of a tensor's address, and the tensor map that it goes to
    std::vector<Source> changed;    // a slot, and the word that it goes to
    std::vector<Formula> guards;    // what these sizes leave of the layout's
    std::vector<DriverCall> steps;
    std::size_t bytes;
    Arguments arguments;
  };

  std::shared_ptr<const Rehearsal> rehearsal_;
  Formula scratch_bytes_;
  std::vector<Formula> shape_guards_;
  std::vector<Formula> layout_guards_;
  std::vector<TensorMapPlan> tensor_maps_;
  std::vector<Word> words_;
  std::vector<Formula> passed_;  // the words after those
  std::vector<Step> steps_;
  std::vector<NcclStep> nccl_steps_;
  std::vector<CUkernel> kernels_;
};

}  // namespace wt
