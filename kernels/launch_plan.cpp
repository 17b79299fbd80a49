#include "kernels/launch_plan.hpp"

#include <algorithm>
#include <bit>

#include "base/driver.hpp"
#include "base/error.hpp"

namespace wt {
namespace {

// The driver numbers these choices in the order of their sizes.
int size_code(const char* what, std::int64_t bytes, std::array<std::int64_t, 4> sizes) {
  const auto* found = std::ranges::find(sizes, bytes);
  if (found == sizes.end()) reject("{} must be one of {}, not {}", what, fmt::join(sizes, ", "), bytes);
  return static_cast<int>(found - sizes.begin());
}

// A copy only moves bits, so the element's size is all that matters.
CUtensorMapDataType data_type(int bytes) {
  constexpr std::array kTypes{CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16, CU_TENSOR_MAP_DATA_TYPE_UINT32,
                              CU_TENSOR_MAP_DATA_TYPE_UINT64};
  return kTypes[std::countr_zero(static_cast<unsigned>(bytes))];
}

}  // namespace

LaunchPlan::LaunchPlan(const Operation& operation, const Template& kernel, const Values& values) : steps_(kernel.steps) {
  const auto fold = [&, known = fixed_slots(operation, values)](const Formula& formula) { return formula.given(values, known); };
  for (const Constraint& requirement : kernel.requirements) {
    Formula guard = fold(requirement.holds);
    if (guard.as_constant().value_or(0) == 0) guards_.push_back(std::move(guard));
  }
  for (const TensorMapSpec& spec : kernel.tensor_maps) tensor_maps_.push_back(plan_tensor_map(operation, spec, values));
  for (const ArgumentField& field : argument_fields(operation, kernel, values)) {
    for (const std::size_t slot : field.slots) words_.push_back(fold(Formula::of_slot(slot)));
  }
  for (Step& step : steps_) {
    for (Extent3* extent : {&step.grid, &step.block, &step.cluster}) std::ranges::transform(*extent, extent->begin(), fold);
    step.shared_bytes = fold(step.shared_bytes);
    step.dependent_launch = fold(step.dependent_launch);
  }
  scratch_bytes_ = fold(kernel.scratch_bytes);
}

LaunchPlan::TensorMapPlan LaunchPlan::plan_tensor_map(const Operation& operation, const TensorMapSpec& spec,
                                                      const Values& values) {
  const Argument& tensor = operation.arguments[spec.argument];
  TensorMapPlan plan{
      .argument = spec.argument,
      .element_bytes = info(dtype_of(tensor, values)).bytes,
      .swizzle = static_cast<CUtensorMapSwizzle>(size_code("swizzle", spec.swizzle(values), {0, 32, 64, 128})),
      .l2_promotion =
          static_cast<CUtensorMapL2promotion>(size_code("l2_promotion", spec.l2_promotion(values), {0, 64, 128, 256}))};
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    plan.box[plan.extents.size()] = static_cast<cuuint32_t>(spec.box[axis](values));
    plan.extents.push_back(tensor.shape[axis].given(values, kernel_slots()));
  }
  return plan;
}

void LaunchPlan::load(const Cubin& cubin) {
  kernels_.clear();
  for (const Step& step : steps_) kernels_.push_back(load_kernel(cubin, step.kernel));
}

bool LaunchPlan::admits(const Values& call) const {
  return std::ranges::all_of(guards_, [&](const Formula& guard) { return guard(call) != 0; });
}

void LaunchPlan::encode(const TensorMapPlan& plan, const Values& call, CUtensorMap* map) {
  static constexpr std::array<cuuint32_t, 5> kUnitSteps{1, 1, 1, 1, 1};
  const std::size_t rank = plan.extents.size();
  std::array<cuuint64_t, 5> extents{};
  std::array<cuuint64_t, 4> strides{};
  for (std::size_t i = 0; i < rank; ++i) extents[i] = plan.extents[i](call);
  for (std::size_t i = 0; i + 1 < rank; ++i) strides[i] = call[slot::stride(plan.argument, rank - 2 - i)] * plan.element_bytes;
  WT_CUDA(cuTensorMapEncodeTiled(map, data_type(plan.element_bytes), rank, std::bit_cast<void*>(call[slot::argument(plan.argument)]),
                                 extents.data(), strides.data(), plan.box.data(), kUnitSteps.data(),
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, plan.swizzle, plan.l2_promotion,
                                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

void LaunchPlan::pack(const Values& call, Arguments& arguments) const {
  auto* map = reinterpret_cast<CUtensorMap*>(arguments.words.data());
  for (const TensorMapPlan& plan : tensor_maps_) encode(plan, call, map++);
  auto* word = reinterpret_cast<std::int64_t*>(map);
  for (const Formula& source : words_) *word++ = source(call);
}

bool LaunchPlan::prepare(std::size_t step, const Values& call, CUstream stream, DriverCall& result) const {
  const Step& plan = steps_[step];
  const auto size = [&](const Formula& formula) { return static_cast<unsigned>(formula(call)); };
  CUlaunchConfig& config = result.config;
  config = {size(plan.grid[0]),  size(plan.grid[1]),      size(plan.grid[2]), size(plan.block[0]),      size(plan.block[1]),
            size(plan.block[2]), size(plan.shared_bytes), stream,             result.attributes.data(), 0};
  result.function = reinterpret_cast<CUfunction>(kernels_[step]);

  const std::array cluster{size(plan.cluster[0]), size(plan.cluster[1]), size(plan.cluster[2])};
  if (cluster[0] * cluster[1] * cluster[2] > 1) {
    CUlaunchAttribute& attribute = result.attributes[config.numAttrs++];
    attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attribute.value.clusterDim = {cluster[0], cluster[1], cluster[2]};
  }
  if (plan.dependent_launch(call) != 0) {
    CUlaunchAttribute& attribute = result.attributes[config.numAttrs++];
    attribute.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attribute.value.programmaticStreamSerializationAllowed = 1;
  }
  return config.gridDimX != 0 && config.gridDimY != 0 && config.gridDimZ != 0;
}

void LaunchPlan::launch(const Values& call, CUstream stream) const {
  Arguments arguments;
  pack(call, arguments);
  void* parameter = &arguments;
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    DriverCall next;
    if (prepare(step, call, stream, next)) WT_CUDA(cuLaunchKernelEx(&next.config, next.function, &parameter, nullptr));
  }
}

}  // namespace wt
