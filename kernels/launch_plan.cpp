#include "kernels/launch_plan.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/driver.hpp"
#include "base/error.hpp"
#include "base/nccl.hpp"

namespace wt {
namespace {

bool reads_only(const Step& step, const SlotSet& allowed) {
  SlotSet read = step.shared_bytes.slots() | step.dependent_launch.slots();
  for (std::size_t i = 0; i < 3; ++i) read |= step.grid[i].slots() | step.block[i].slots() | step.cluster[i].slots();
  return (read & ~allowed).none();
}

bool all_hold(const std::vector<Formula>& guards, const Values& call) {
  return std::ranges::all_of(guards, [&](const Formula& guard) { return guard(call) != 0; });
}

void launch_nccl(const NcclStep& step, const Values& call, CUstream stream) {
  const std::int64_t count = step.count(call);
  if (count <= 0) return;
  nccl_reduce_scatter(std::bit_cast<NcclCommunicator*>(call[slot::kCommunicator]),
                      std::bit_cast<const void*>(step.send(call)), std::bit_cast<void*>(step.receive(call)), count,
                      static_cast<Dtype>(step.dtype(call)), stream);
}

}  // namespace

LaunchPlan::LaunchPlan(const Operation& operation, const Template& kernel, const Values& values)
    : steps_(kernel.steps) {
  const SlotSet known = fixed_slots(operation, values);
  const auto fold = [&](const Formula& formula) { return formula.given(values, known); };
  for (const Constraint& requirement : kernel.requirements) {
    Formula guard = fold(requirement.holds);
    if (guard.as_constant().value_or(0) != 0) continue;
    if (guard.reads_only(dimension_slots())) {
      shape_guards_.push_back(std::move(guard));
    } else if (!requirement.is_tensor_map_rule) {
      layout_guards_.push_back(std::move(guard));
    }
  }
  for (const TensorMapSpec& spec : kernel.tensor_maps) tensor_maps_.emplace_back(operation, spec, values);
  for (const ArgumentField& field : argument_fields(operation, kernel, values)) {
    for (const std::size_t slot : field.slots)
      words_.push_back({known[slot], static_cast<std::uint32_t>(known[slot] ? values[slot] : slot)});
  }
  for (const Definition& definition : kernel.passed) passed_.push_back(fold(definition.formula));
  for (Step& step : steps_) {
    for (Extent3* extent : {&step.grid, &step.block, &step.cluster})
      std::ranges::transform(*extent, extent->begin(), fold);
    step.shared_bytes = fold(step.shared_bytes);
    step.dependent_launch = fold(step.dependent_launch);
  }
  for (const NcclStep& step : kernel.nccl_steps) {
    if (fold(step.count).as_constant() == 0) continue;
    nccl_steps_.push_back({step.before, fold(step.send), fold(step.receive), fold(step.count), fold(step.dtype)});
  }
  scratch_bytes_ = fold(kernel.scratch_bytes);
}

void LaunchPlan::load(const Cubin& cubin) {
  kernels_.clear();
  for (const Step& step : steps_) kernels_.push_back(load_kernel(cubin, step.kernel));
}

void LaunchPlan::expect_calls_like(const Values& call) {
  if (!nccl_steps_.empty()) return;
  SlotSet sizes = dimension_slots();
  for (std::size_t i = 0; i < kMaxArguments; ++i) sizes |= slots_between(slot::stride(i, 0), slot::argument(i + 1));
  if (!std::ranges::all_of(steps_, [&](const Step& step) { return reads_only(step, sizes); })) return;

  auto rehearsal = std::make_shared<Rehearsal>();
  pack(call, rehearsal->arguments);
  auto word = static_cast<std::int64_t>(tensor_maps_.size() * sizeof(CUtensorMap) / 8);
  for (std::size_t i = 0; i < tensor_maps_.size(); ++i) {
    const TensorMapPlan& map = tensor_maps_[i];
    const std::size_t address = map.address_slot();
    if (map.is_usable(call)) {
      rehearsal->addressed.push_back({address, static_cast<std::int64_t>(i)});
    } else if (map.is_present() && call[address] % TensorMapPlan::kAlignment != 0) {
      return;  // a later call may have the map that this one lacks
    }
    if (map.is_optional()) ++word;
  }
  for (const Word& source : words_) {
    if (!source.is_fixed && sizes[source.value]) rehearsal->same.push_back({source.value, call[source.value]});
    if (!source.is_fixed && !sizes[source.value]) rehearsal->changed.push_back({source.value, word});
    ++word;
  }
  rehearsal->bytes = (word + passed_.size()) * 8;
  for (const Formula& guard : layout_guards_) {
    Formula rest = guard.given(call, sizes);
    if (rest.as_constant().value_or(0) == 0) rehearsal->guards.push_back(std::move(rest));
  }
  rehearsal->steps.reserve(steps_.size());  // each points into itself
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    if (!prepare(step, call, nullptr, rehearsal->steps.emplace_back())) rehearsal->steps.pop_back();
  }
  rehearsal_ = std::move(rehearsal);
}

bool LaunchPlan::is_as_expected(const Values& call) const {
  if (!rehearsal_) return false;
  std::int64_t difference = 0;
  for (const auto& [slot, value] : rehearsal_->same) difference |= call[slot] ^ value;
  for (const auto& [slot, map] : rehearsal_->addressed) difference |= call[slot] & (TensorMapPlan::kAlignment - 1);
  return difference == 0 && (rehearsal_->guards.empty() || all_hold(rehearsal_->guards, call));
}

void LaunchPlan::launch_as_expected(const Values& call, CUstream stream) const {
  const Rehearsal& rehearsal = *rehearsal_;
  Arguments arguments;
  std::memcpy(&arguments, &rehearsal.arguments, rehearsal.bytes);
  for (const auto& [slot, word] : rehearsal.changed) arguments.words[word] = call[slot];
  // This takes a quarter of the time of encoding a map.
  auto* maps = reinterpret_cast<CUtensorMap*>(arguments.words.data());
  for (const auto& [slot, map] : rehearsal.addressed)
    WT_CUDA(cuTensorMapReplaceAddress(&maps[map], std::bit_cast<void*>(call[slot])));
  void* parameter = &arguments;
  for (const DriverCall& step : rehearsal.steps) {
    CUlaunchConfig config = step.config;
    config.hStream = stream;
    WT_CUDA(cuLaunchKernelEx(&config, step.function, &parameter, nullptr));
  }
}

bool LaunchPlan::admits(const Values& call) const { return all_hold(shape_guards_, call) && admits_layout(call); }
bool LaunchPlan::admits_layout(const Values& call) const {
  return std::ranges::all_of(tensor_maps_, [&](const TensorMapPlan& map) { return map.admits(call); }) &&
         all_hold(layout_guards_, call);
}

void LaunchPlan::pack(const Values& call, Arguments& arguments) const {
  auto* map = reinterpret_cast<CUtensorMap*>(arguments.words.data());
  auto* word = reinterpret_cast<std::int64_t*>(map + tensor_maps_.size());
  for (const TensorMapPlan& plan : tensor_maps_) {
    const bool is_usable = plan.is_usable(call);
    if (is_usable) {
      plan.encode(call, *map++);
    } else {
      *map++ = {};
    }
    if (plan.is_optional()) *word++ = is_usable ? 1 : 0;
  }
  for (const Word& source : words_) *word++ = source.is_fixed ? source.value : call[source.value];
  for (const Formula& formula : passed_) *word++ = formula(call);
}

bool LaunchPlan::prepare(std::size_t step, const Values& call, CUstream stream, DriverCall& result) const {
  const Step& plan = steps_[step];
  const auto size = [&](const Formula& formula) { return static_cast<unsigned>(formula(call)); };
  CUlaunchConfig& config = result.config;
  config = {size(plan.grid[0]),       size(plan.grid[1]),
            size(plan.grid[2]),       size(plan.block[0]),
            size(plan.block[1]),      size(plan.block[2]),
            size(plan.shared_bytes),  stream,
            result.attributes.data(), 0};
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
  if (is_as_expected(call)) return launch_as_expected(call, stream);
  Arguments arguments;
  pack(call, arguments);
  void* parameter = &arguments;
  for (std::size_t step = 0; step <= steps_.size(); ++step) {
    for (const NcclStep& nccl : nccl_steps_) {
      if (nccl.before == step) launch_nccl(nccl, call, stream);
    }
    DriverCall next;
    if (step < steps_.size() && prepare(step, call, stream, next))
      WT_CUDA(cuLaunchKernelEx(&next.config, next.function, &parameter, nullptr));
  }
}

}  // namespace wt
