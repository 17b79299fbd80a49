#pragma once

#include <warptune/runtime.h>

#include "tuner/harness.hpp"

namespace wt {

// Enqueues one call, on the tensors that its slots name.
using Launcher = std::function<void(const Values& call, CUstream stream)>;

struct Placement {
  std::int64_t offset = 0;       // elements before each tensor
  std::int64_t row_padding = 0;  // elements after each row
  bool rotates = true;           // whether the calls of a timed graph each get a copy of the tensors
  std::size_t most_copies = 128;
};

// One problem's tensors on the GPU, with what its reference expects of them. For a collective operation they are one
// rank's, and `problem` has the slots of its group.
class Workbench {
 public:
  Workbench(const Harness& harness, const Operation& operation, const Values& problem, const Cubin& reference,
            Placement placement = {});

  [[nodiscard]] const Harness& harness() const { return harness_; }
  [[nodiscard]] std::size_t copies() const { return copies_; }

  [[nodiscard]] Values call(std::size_t copy) const;
  // The same call, as libruntime takes it.
  [[nodiscard]] std::vector<warptune_argument> arguments(const Values& call) const;

  void reserve_scratch(std::int64_t bytes);

  // Runs one call on poisoned outputs and scratch, between guard bands. Returns what is wrong, or nothing.
  std::string verify(const Launcher& launch, double leniency = 1);
  // Roughly how long the last verified call took.
  [[nodiscard]] double verified_us() const { return verified_us_; }

 private:
  struct Tensor {
    const Argument* argument;
    std::size_t index;
    DtypeInfo dtype;
    Access access;
    std::int64_t count, width, pitch;
    std::size_t start;  // of the elements, within one copy
    std::size_t bytes;  // of one copy, with its guard bands
    std::size_t copies = 1;
    DeviceBuffer memory, before, expected;  // the last two only for outputs
  };

  Tensor lay_out(std::size_t index, Placement placement);
  void allocate(Placement placement);
  void generate();
  void make_inputs();
  void run_reference();
  [[nodiscard]] std::string judge(const Tensor& output, double leniency) const;
  [[nodiscard]] std::uint64_t input_checksum() const;
  [[nodiscard]] std::uint64_t answer_checksum() const;

  const Harness& harness_;
  const Operation& operation_;
  Values values_;
  LaunchPlan reference_;
  std::optional<LaunchPlan> inputs_;
  std::vector<Tensor> tensors_;
  std::size_t copies_ = 1;
  DeviceBuffer scratch_;
  std::uint64_t input_checksum_ = 0;
  std::uint64_t answer_checksum_ = 0;
  double verified_us_ = 0;
};

}  // namespace wt
