#include "kernels/prelude.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "kernels/group_options.hpp"

namespace wt {
namespace {

ArgumentField tensor_field(std::string_view element, std::string_view name, std::size_t address_slot, std::size_t index,
                           std::size_t rank) {
  ArgumentField field{fmt::format("Tensor<{}, {}> {}", element, rank, name), {address_slot}};
  for (std::size_t axis = 0; axis + 1 < rank; ++axis) field.slots.push_back(slot::stride(index, axis));
  return field;
}

std::string constant(std::string_view name, std::int64_t value) {
  const bool fits_int = value >= std::numeric_limits<int>::min() && value <= std::numeric_limits<int>::max();
  return fmt::format("constexpr {} {} = {};\n", fits_int ? "int" : "int64", name, value);
}

std::string option_constants(const Operation& operation, const Values& values) {
  std::map<std::string_view, std::int64_t> named;
  for (const Option& option : operation.options) {
    for (const Choice& choice : option.choices) {
      // Numbers, booleans and dtypes already have their meaning in C++.
      if (choice.value >= 100 && choice.name != std::to_string(choice.value)) named.emplace(choice.name, choice.value);
    }
  }
  std::string text;
  for (const auto& [name, value] : named) text += constant(name, value);
  for (std::size_t i = 0; i < operation.options.size(); ++i)
    text += constant(operation.options[i].name, values[slot::option(i)]);
  return text;
}

std::string struct_definition(const Operation& operation, const Template& kernel, const Values& values) {
  std::string text = fmt::format("struct {} {{\n", argument_struct(kernel));
  for (const TensorMapSpec& map : kernel.tensor_maps) text += fmt::format("  TensorMap {};\n", map.name);
  for (const TensorMapSpec& map : kernel.tensor_maps) {
    if (map.is_optional) text += fmt::format("  alignas(8) int {}_ok;\n", map.name);
  }
  for (const ArgumentField& field : argument_fields(operation, kernel, values)) {
    text += fmt::format("  alignas(8) {};\n", field.declaration);
  }
  for (const Definition& definition : kernel.passed) text += fmt::format("  int64 {};\n", definition.name);
  return text + "};\n";
}

bool may_write(TemplateRole role, Access access) {
  if (role == TemplateRole::kReference) return false;
  return access != (role == TemplateRole::kInputs ? Access::kOut : Access::kIn);
}

std::string prelude(const Operation& operation, const Template& kernel, const Values& values) {
  std::string text = fmt::format("#include \"{}\"\n", operation.collective ? kPeersHeader : "common/types.cuh");
  text += option_constants(operation, values);
  SlotSet fixed = option_slots().set(slot::kArch);
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (kernel.parameters[i].at_launch) continue;
    fixed.set(slot::parameter(i));
    text += constant(kernel.parameters[i].name, values[slot::parameter(i)]);
  }
  for (const Definition& definition : kernel.definitions) {
    if (definition.formula.reads_only(fixed)) text += constant(definition.name, definition.formula(values));
  }
  text += struct_definition(operation, kernel, values);
  if (kernel.role == TemplateRole::kReference && operation.inputs)
    text += struct_definition(operation, *operation.inputs, values);
  return text;
}

void describe_launches(const Template& kernel, const Values& values, std::string& text) {
  const auto add = [&](const Formula& formula) { text += fmt::format("{} ", formula(values)); };
  for (const Step& step : kernel.steps) {
    text += step.kernel;
    for (const Extent3* extent : {&step.grid, &step.block, &step.cluster}) std::ranges::for_each(*extent, add);
    add(step.shared_bytes);
    add(step.dependent_launch);
  }
  for (const TensorMapSpec& map : kernel.tensor_maps) {
    if (map.present(values) == 0) {
      text += "absent ";
      continue;
    }
    text += std::to_string(map.argument);
    std::ranges::for_each(map.box, add);
    add(map.swizzle);
    add(map.l2_promotion);
  }
  for (const NcclStep& step : kernel.nccl_steps) {
    for (const Formula* formula : {&step.send, &step.receive, &step.count, &step.dtype}) add(*formula);
  }
  for (const Definition& definition : kernel.passed) add(definition.formula);
  add(kernel.scratch_bytes);
}

void describe_inputs(const Operation& operation, const Values& values, std::string& text) {
  for (const Argument& argument : operation.arguments) {
    if (argument.present(values) == 0) continue;
    const auto& [uniform, indices_below] = argument.generator;
    text +=
        fmt::format("{} {} {} {} {} ", static_cast<int>(argument.access_for(values)), argument.in_l2, argument.example,
                    fmt::join(uniform.value_or(std::array{0., 0.}), " "), indices_below ? (*indices_below)(values) : 0);
    for (const Formula& extent : argument.shape) text += fmt::format("{} ", extent(values));
  }
}

}  // namespace

std::vector<ArgumentField> argument_fields(const Operation& operation, const Template& kernel, const Values& values) {
  std::vector<ArgumentField> fields;
  for (std::size_t i = 0; i < operation.arguments.size(); ++i) {
    const Argument& argument = operation.arguments[i];
    const std::string element = fmt::format("Element<{}>", info(dtype_of(argument, values)).name);
    const std::size_t rank = argument.shape.size();
    if (argument.is_scalar()) {
      fields.push_back({fmt::format("{} {}", element, argument.name), {slot::argument(i)}});
      continue;
    }
    const bool read_only = !may_write(kernel.role, argument.access);
    fields.push_back(tensor_field(read_only ? "const " + element : element, argument.name, slot::argument(i), i, rank));
    if (kernel.role == TemplateRole::kReference && argument.access != Access::kIn) {
      fields.push_back(tensor_field("Expected", "expected_" + argument.name, slot::expected(i), i, rank));
    }
  }
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
    fields.push_back({"int64 " + operation.dimensions[i].name, {slot::dimension(i)}});
  }
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (kernel.parameters[i].at_launch) fields.push_back({"int " + kernel.parameters[i].name, {slot::parameter(i)}});
  }
  if (kernel.scratch_bytes.as_constant() != 0) fields.push_back({"void* scratch", {slot::kScratch}});
  if (operation.collective) {
    fields.push_back({"Peers peers", {}});
    for (std::size_t slot = slot::kOwnRank; slot < slot::kCommunicator; ++slot) fields.back().slots.push_back(slot);
  }
  return fields;
}

CompileJob compile_job(const Operation& operation, const Template& kernel, const Values& values) {
  CompileJob job{.arch = static_cast<int>(values[slot::kArch]),
                 .prelude = prelude(operation, kernel, values),
                 .source = kernel.source,
                 .files = &operation.files};
  job.key = digest(fmt::format("{} {} {} {}", job.arch, kernel.source, kernel.source_digest, job.prelude));
  return job;
}

std::string fingerprint(const Operation& operation, const Config& config, const Values& values) {
  const Template& kernel = template_of(operation, config);
  const Values configured = with_parameters(config, values);
  std::string text = compile_job(operation, kernel, configured).key + config_text(operation, config);
  text += compile_job(operation, operation.reference, values).key;
  describe_launches(operation.reference, values, text);
  if (operation.inputs) describe_launches(*operation.inputs, values, text);
  describe_launches(kernel, configured, text);
  describe_inputs(operation, values, text);
  return digest(text);
}

}  // namespace wt
