#include "tuner/workbench.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr std::size_t kGuardBytes = 4096;
// Enough calls that the start of a graph, a few microseconds, hardly shows in their mean.
constexpr std::size_t kRotatingBytes = std::size_t{4} << 30;
constexpr unsigned char kPoison = 0xFF;  // NaN in every floating-point type

std::size_t round_up(std::size_t bytes) { return (bytes + kGuardBytes - 1) / kGuardBytes * kGuardBytes; }

double scalar_value(Dtype dtype, std::int64_t bits) {
  if (dtype == Dtype::kFp32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return dtype == Dtype::kFp64 ? std::bit_cast<double>(bits) : static_cast<double>(bits);
}

}  // namespace

Workbench::Workbench(const Harness& harness, const Operation& operation, const Values& problem, const Cubin& reference,
                     Placement placement)
    : harness_(harness), operation_(operation), values_(problem), reference_(operation, operation.reference, problem) {
  if (operation.collective && problem[slot::kRankCount] == 0)
    reject("{} is a collective operation, which only `tune` measures", operation.name);
  for (std::size_t i = 0; i < operation.arguments.size(); ++i) {
    const Argument& argument = operation.arguments[i];
    if (!argument.is_scalar() && argument.present(values_) != 0) tensors_.push_back(lay_out(i, placement));
  }
  allocate(placement);
  if (!reference_.admits(values_)) reject("the reference of {} cannot take this problem", operation.name);
  reference_.load(reference);
  if (operation.inputs) {
    inputs_.emplace(operation, *operation.inputs, problem);
    if (!inputs_->admits(values_)) reject("the inputs of {} cannot be made for this problem", operation.name);
    inputs_->load(reference);
  }
  generate();
}

Workbench::Tensor Workbench::lay_out(std::size_t index, Placement placement) {
  const Argument& argument = operation_.arguments[index];
  Tensor tensor{&argument, index, info(dtype_of(argument, values_)), argument.access_for(values_)};
  tensor.count = tensor.width = argument.shape.back()(values_);
  std::int64_t span = tensor.pitch = tensor.width + placement.row_padding;
  for (std::size_t axis = argument.shape.size() - 1; axis-- > 0;) {
    values_[slot::stride(index, axis)] = span;
    span *= argument.shape[axis](values_);
    tensor.count *= argument.shape[axis](values_);
  }
  tensor.start = kGuardBytes + placement.offset * tensor.dtype.bytes;
  tensor.bytes = round_up(tensor.start + span * tensor.dtype.bytes) + kGuardBytes;
  return tensor;
}

void Workbench::allocate(Placement placement) {
  std::size_t rotating_bytes = 0;
  std::size_t check_bytes = 0;
  for (const Tensor& tensor : tensors_) {
    rotating_bytes += tensor.argument->in_l2 ? 0 : tensor.bytes;
    if (tensor.access != Access::kIn) check_bytes += tensor.bytes + tensor.bytes / tensor.dtype.bytes * kExpectedBytes;
  }
  if (placement.rotates) {
    const std::size_t free_bytes = std::max(available_device_memory(), check_bytes) - check_bytes;
    copies_ = std::clamp<std::size_t>(std::min(kRotatingBytes, free_bytes / 2) / (rotating_bytes + 1), 1,
                                      placement.most_copies);
  }

  for (Tensor& tensor : tensors_) {
    in_context(tensor.argument->name, [&] {
      tensor.copies = tensor.argument->in_l2 ? 1 : copies_;
      tensor.memory = DeviceBuffer(tensor.bytes * tensor.copies);
      values_[slot::argument(tensor.index)] = static_cast<std::int64_t>(tensor.memory.address() + tensor.start);
      if (tensor.access == Access::kIn) return;
      tensor.before = DeviceBuffer(tensor.bytes);
      tensor.expected = DeviceBuffer(tensor.bytes / tensor.dtype.bytes * kExpectedBytes);
      values_[slot::expected(tensor.index)] =
          static_cast<std::int64_t>(tensor.expected.address() + tensor.start / tensor.dtype.bytes * kExpectedBytes);
    });
  }
}

void Workbench::make_inputs() {
  CUstream stream = harness_.stream();
  for (const Tensor& tensor : tensors_) {
    WT_CUDA(cuMemsetD8Async(tensor.memory.address(), kPoison, tensor.bytes, stream));
    if (tensor.access == Access::kOut) continue;
    auto [uniform, indices_below] = tensor.argument->generator;
    if (indices_below) uniform = {0, static_cast<double>((*indices_below)(values_))};
    // The complement keeps these streams apart from the small seeds that an operation's own kernels use.
    harness_.fill(tensor.memory.address() + tensor.start, tensor.dtype.dtype, tensor.count, tensor.width, tensor.pitch,
                  ~(tensor.index + values_[slot::kSourceRank] * kMaxArguments), uniform);
  }
  if (!inputs_) return;
  reserve_scratch(inputs_->scratch_bytes(values_));
  inputs_->launch(values_, stream);
  WT_CUDA(cuStreamSynchronize(stream));  // so that a fault is not laid on the reference
}

void Workbench::run_reference() {
  reserve_scratch(reference_.scratch_bytes(values_));
  reference_.launch(values_, harness_.stream());
}

void Workbench::generate() {
  CUstream stream = harness_.stream();
  for (const Tensor& tensor : tensors_) {
    if (tensor.access != Access::kIn) tensor.expected.fill(0, stream);
  }
  // Inputs follow from their rank's number, so no rank has to send its own.
  for (std::int64_t source = 0; source < values_[slot::kRankCount]; ++source) {
    if (source == values_[slot::kOwnRank]) continue;
    values_[slot::kSourceRank] = source;
    make_inputs();
    run_reference();
  }
  values_[slot::kSourceRank] = values_[slot::kOwnRank];
  in_context("making the inputs", [&] { make_inputs(); });
  for (const Tensor& tensor : tensors_) {
    const CUdeviceptr first = tensor.memory.address();
    for (std::size_t copy = 1; copy < tensor.copies; ++copy) {
      WT_CUDA(cuMemcpyDtoDAsync(first + copy * tensor.bytes, first, tensor.bytes, stream));
    }
    if (tensor.access == Access::kIn) continue;
    WT_CUDA(cuMemcpyDtoDAsync(tensor.before.address(), first, tensor.bytes, stream));
  }
  in_context("the reference", [&] {
    run_reference();
    input_checksum_ = input_checksum();
    answer_checksum_ = answer_checksum();
  });
}

Values Workbench::call(std::size_t copy) const {
  Values call = values_;
  for (const Tensor& tensor : tensors_) {
    call[slot::argument(tensor.index)] += static_cast<std::int64_t>(copy % tensor.copies * tensor.bytes);
  }
  return call;
}

std::vector<warptune_argument> Workbench::arguments(const Values& call) const {
  std::vector<warptune_argument> arguments;
  SlotSet shown;
  for (std::size_t i = 0; i < operation_.arguments.size(); ++i) {
    const Argument& argument = operation_.arguments[i];
    if (argument.present(call) == 0) continue;
    const Dtype dtype = dtype_of(argument, call);
    const std::size_t rank = argument.shape.size();
    warptune_argument given{argument.name.c_str(),
                            rank > 0 ? std::bit_cast<const void*>(call[slot::argument(i)]) : nullptr,
                            static_cast<std::int32_t>(dtype), static_cast<std::int32_t>(rank)};
    if (argument.is_scalar()) given.number = scalar_value(dtype, call[slot::argument(i)]);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      given.shape[axis] = argument.shape[axis](call);
      given.strides[axis] = axis + 1 < rank ? call[slot::stride(i, axis)] : 1;
      if (const auto slot = argument.shape[axis].given(call, option_slots()).as_slot()) shown.set(*slot);
    }
    arguments.push_back(given);
  }
  for (std::size_t i = 0; i < operation_.dimensions.size(); ++i) {
    if (shown[slot::dimension(i)]) continue;
    arguments.push_back(
        {.name = operation_.dimensions[i].name.c_str(), .number = static_cast<double>(call[slot::dimension(i)])});
  }
  if (const std::int64_t bytes = call[slot::kScratchBytes]; bytes > 0) {
    arguments.push_back({"scratch", std::bit_cast<const void*>(call[slot::kScratch]), WARPTUNE_U8, 1, {bytes}, {1}});
  }
  return arguments;
}

void Workbench::reserve_scratch(std::int64_t bytes) {
  if (bytes > 0 && bytes + kGuardBytes > scratch_.size()) scratch_ = DeviceBuffer(bytes + kGuardBytes);
  values_[slot::kScratch] = static_cast<std::int64_t>(scratch_.address());
  values_[slot::kScratchBytes] = bytes;
}

std::string Workbench::verify(const Launcher& launch, double leniency) {
  CUstream stream = harness_.stream();
  const std::int64_t scratch_bytes = values_[slot::kScratchBytes];
  if (scratch_bytes > 0) scratch_.fill(kPoison, stream);
  for (const Tensor& tensor : tensors_) {
    if (tensor.access == Access::kIn) continue;
    WT_CUDA(cuMemcpyDtoDAsync(tensor.memory.address(), tensor.before.address(), tensor.bytes, stream));
  }
  verified_us_ = harness_.elapsed_us([&] { launch(values_, stream); });

  std::string complaint;
  for (const Tensor& tensor : tensors_) {
    if (complaint.empty() && tensor.access != Access::kIn) complaint = judge(tensor, leniency);
  }
  const bool changed_inputs = input_checksum() != input_checksum_;
  if (complaint.empty() && changed_inputs) complaint = "it changed an input";
  if (complaint.empty() && scratch_bytes > 0) {
    const auto band = scratch_.read<std::array<unsigned char, kGuardBytes>>(stream, scratch_bytes);
    if (std::ranges::count(band, kPoison) != kGuardBytes) complaint = "it wrote past the end of its scratch";
  }
  // Stray writes must not count against the next kernel.
  if (!complaint.empty() && (changed_inputs || answer_checksum() != answer_checksum_)) generate();
  return complaint;
}

std::string Workbench::judge(const Tensor& output, double leniency) const {
  const Harness::Comparison comparison{output.memory.address(), output.before.address(), output.expected.address(),
                                       output.dtype.dtype, leniency};
  const auto found = harness_.compare(comparison, 0, static_cast<std::int64_t>(output.bytes) / output.dtype.bytes);
  const std::int64_t start = static_cast<std::int64_t>(output.start) / output.dtype.bytes;
  const std::string& name = output.argument->name;
  if (found.wrong > 0) {
    const auto at = static_cast<std::int64_t>(found.last_wrong);
    const auto one = harness_.compare(comparison, at, at + 1);
    return fmt::format("{} of {} elements of {} are wrong: at offset {} it has {:.7g}, not {:.7g} +- {:.2g}",
                       found.wrong, output.count, name, at - start, one.got, one.expected, one.slack);
  }
  if (found.strayed == 0) return "";
  return fmt::format("it wrote {} elements outside its part of {}, one at offset {}", found.strayed, name,
                     static_cast<std::int64_t>(found.last_strayed) - start);
}

std::uint64_t Workbench::input_checksum() const {
  std::vector<std::pair<CUdeviceptr, std::size_t>> ranges;
  for (const Tensor& tensor : tensors_) {
    if (tensor.access == Access::kIn) ranges.emplace_back(tensor.memory.address(), tensor.bytes);
  }
  return harness_.checksum(ranges);
}

std::uint64_t Workbench::answer_checksum() const {
  std::vector<std::pair<CUdeviceptr, std::size_t>> ranges;
  for (const Tensor& tensor : tensors_) {
    if (tensor.access == Access::kIn) continue;
    for (const DeviceBuffer* buffer : {&tensor.before, &tensor.expected})
      ranges.emplace_back(buffer->address(), buffer->size());
  }
  return harness_.checksum(ranges);
}

}  // namespace wt
