#pragma once

#include "kernels/config.hpp"

namespace wt {

// A member of a kernel's `Arguments` struct. Tensor maps come first, then 8 bytes for the flag of each optional one,
// and then these, with 8 bytes for each slot.
struct ArgumentField {
  std::string declaration;
  std::vector<std::size_t> slots;
};

// The struct that the template's kernels take.
inline const char* argument_struct(const Template& kernel) {
  return kernel.role == TemplateRole::kInputs ? "Inputs" : "Arguments";
}

// The one place where the order of a kernel's arguments is written.
std::vector<ArgumentField> argument_fields(const Operation& operation, const Template& kernel, const Values& values);

// All that NVRTC needs for one cubin.
struct CompileJob {
  std::string key;  // equal keys give interchangeable cubins
  int arch = 0;
  std::string prelude;
  std::string source;
  const SourceFiles* files = nullptr;
};

// Reads the GPU, the options and the compile-time parameters from `values`.
CompileJob compile_job(const Operation& operation, const Template& kernel, const Values& values);
inline CompileJob compile_job(const Operation& operation, const Config& config, const Values& values) {
  return compile_job(operation, template_of(operation, config), with_parameters(config, values));
}

// A digest of all that can change a measurement of `config`, apart from the compiler: source, prelude, launches,
// inputs and reference.
std::string fingerprint(const Operation& operation, const Config& config, const Values& values);

}  // namespace wt
