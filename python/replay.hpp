// The allocations and launches of one kind of call, ready to be repeated on other tensors of the same layouts.
#pragma once

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>
#include <warptune/runtime.hpp>

#include "base/driver.hpp"
#include "base/error.hpp"
#include "python/framework.hpp"

namespace wt {

// libruntime launches in the current context, and the tensors may be on another device.
class DeviceScope {
 public:
  explicit DeviceScope(int device) {
    CUdevice current = 0;
    if (driver().cuCtxGetDevice(&current) == CUDA_SUCCESS && current == device) return;
    static const auto get_context = driver().library.symbol<decltype(&cuCtxGetCurrent)>("cuCtxGetCurrent");
    check_cuda(get_context(&previous_.emplace()), "cuCtxGetCurrent");
    use_device(device);
  }
  ~DeviceScope() {
    if (previous_) set_context_(*previous_);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  decltype(&cuCtxSetCurrent) set_context_ = driver().cuCtxSetCurrent;
  std::optional<CUcontext> previous_;
};

// A call's tensors by slot: those that it was given, and then those that were allocated for it.
class Slots {
 public:
  void add(nb::object tensor) {
    if (count_ == tensors_.size()) reject("a call has more than {} tensors", tensors_.size());
    tensors_[count_++] = std::move(tensor);
  }
  [[nodiscard]] nb::handle operator[](std::size_t slot) const {
    if (slot >= count_) reject("a call has {} tensors, fewer than when it was recorded", count_);
    return tensors_[slot];
  }
  [[nodiscard]] nb::tuple pick(const std::vector<std::size_t>& slots) const {
    auto picked = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(slots.size())));
    for (std::size_t i = 0; i < slots.size(); ++i) PyTuple_SET_ITEM(picked.ptr(), i, (*this)[slots[i]].inc_ref().ptr());
    return picked;
  }

 private:
  std::array<nb::object, 48> tensors_;
  std::size_t count_ = 0;
};

// One launch. The GIL guards it, but is released while libruntime compiles or waits for room in the stream.
class Step {
 public:
  Step(nb::object operation, nb::callable allocate_scratch)
      : owner_(std::move(operation)),
        operation_(nb::cast<const warptune::Operation*>(owner_)),
        allocate_scratch_(std::move(allocate_scratch)) {}

  void add_tensor(const nb::str& name, std::size_t slot, std::int64_t byte_offset, std::int32_t dtype,
                  const std::vector<std::int64_t>& shape, const std::vector<std::int64_t>& strides) {
    if (shape.size() > WARPTUNE_MAX_RANK) reject("{} has more than {} axes", name.c_str(), WARPTUNE_MAX_RANK);
    // Rank 0 means a number to libruntime, so a tensor with no axes gets one of size 1.
    warptune::Argument argument{name.c_str(), nullptr, dtype, std::max(static_cast<int>(shape.size()), 1), {1}, {1}, 0};
    std::ranges::copy(shape, argument.shape);
    std::copy_n(strides.begin(), std::min(shape.size(), strides.size()), argument.strides);
    add({name, argument, slot, byte_offset});
  }

  void add_number(const nb::str& name, double number) { add({name, warptune::number(name.c_str(), number)}); }

  void launch(const ExchangeApi& api, const Slots& slots, warptune_stream stream) {
    Arguments arguments;
    bind(api, slots, arguments);
    // The kernel, and so its need, follows from the layouts alone, unless an address is misaligned.
    const std::int64_t bytes = scratch_bytes_;
    try {
      return launch_with_scratch(api, arguments, bytes, stream);
    } catch (const warptune::Error& error) {
      if (error.status() != WARPTUNE_BAD_INPUT) throw;
      const std::int64_t needed = select(arguments).scratch_bytes;
      if (needed <= bytes) throw;
      scratch_bytes_ = needed;
    }
    launch_with_scratch(api, arguments, scratch_bytes_, stream);
  }

  [[nodiscard]] warptune::Selection select(const ExchangeApi& api, const Slots& slots) const {
    Arguments arguments;
    bind(api, slots, arguments);
    return select(arguments);
  }

 private:
  static constexpr std::size_t kMaxArguments = 64;
  using Arguments = std::array<warptune::Argument, kMaxArguments + 1>;  // the last is for scratch

  struct Binding {
    nb::str name;  // owns the argument's
    warptune::Argument argument;
    std::size_t slot = 0;
    std::int64_t byte_offset = 0;
  };

  void add(Binding binding) {
    if (bindings_.size() == kMaxArguments) reject("a launch has more than {} arguments", kMaxArguments);
    bindings_.push_back(std::move(binding));
  }

  void bind(const ExchangeApi& api, const Slots& slots, Arguments& arguments) const {
    std::ranges::transform(bindings_, arguments.begin(), [&](const Binding& binding) {
      warptune::Argument argument = binding.argument;
      if (argument.rank > 0) argument.data = api.address_of(slots[binding.slot]) + binding.byte_offset;
      return argument;
    });
  }

  [[nodiscard]] warptune::Selection select(const Arguments& arguments) const {
    const nb::gil_scoped_release released;
    return operation_->select(arguments.data(), bindings_.size());
  }

  void launch_with_scratch(const ExchangeApi& api, Arguments& arguments, std::int64_t bytes, warptune_stream stream) {
    std::size_t count = bindings_.size();
    nb::object scratch;
    if (bytes > 0) {
      scratch = allocate_scratch_(nb::make_tuple(bytes));
      arguments[count++] = {"scratch", api.address_of(scratch), WARPTUNE_U8, 1, {bytes}, {1}, 0};
    }
    const nb::gil_scoped_release released;
    operation_->launch(arguments.data(), count, stream);
  }

  nb::object owner_;
  const warptune::Operation* operation_;
  nb::callable allocate_scratch_;
  std::vector<Binding> bindings_;
  std::int64_t scratch_bytes_ = 0;
};

class Replay {
 public:
  using Result = std::variant<std::monostate, std::size_t, std::vector<std::size_t>>;  // None, a slot or several

  Replay(const Framework& framework, int device, std::vector<nb::callable> allocators, std::vector<Step> steps,
         std::vector<std::size_t> written, Result result)
      : framework_(framework),
        device_(device),
        allocators_(std::move(allocators)),
        steps_(std::move(steps)),
        written_(std::move(written)),
        result_(std::move(result)) {}

  nb::object run(const nb::tuple& positional, const nb::dict& named) {
    const Slots slots = gather(positional, named);
    if (!written_.empty()) framework_.mark_written(slots.pick(written_));  // autograd may have saved their contents
    const DeviceScope scope(device_);
    const warptune_stream stream = framework_.api.current_stream(device_);
    for (Step& step : steps_) step.launch(framework_.api, slots, stream);
    if (const auto* slot = std::get_if<std::size_t>(&result_)) return nb::borrow(slots[*slot]);
    if (const auto* several = std::get_if<std::vector<std::size_t>>(&result_)) return slots.pick(*several);
    return nb::none();
  }

  [[nodiscard]] nb::list select(const nb::tuple& positional, const nb::dict& named) const {
    constexpr std::array kMatches{"exact", "nearby", "general", "default"};
    const Slots slots = gather(positional, named);
    const DeviceScope scope(device_);
    nb::list selections;
    for (const Step& step : steps_) {
      const warptune::Selection chosen = step.select(framework_.api, slots);
      selections.append(nb::make_tuple(kMatches.at(chosen.match), chosen.origin, chosen.template_name, chosen.config));
    }
    return selections;
  }

 private:
  [[nodiscard]] Slots gather(const nb::tuple& positional, const nb::dict& named) const {
    Slots slots;
    for_each_value(positional, named, [&](nb::handle value) {
      if (framework_.is_tensor(value)) slots.add(nb::borrow(value));
    });
    for (const nb::callable& allocate : allocators_) slots.add(allocate());
    return slots;
  }

  const Framework& framework_;
  int device_;
  std::vector<nb::callable> allocators_;
  std::vector<Step> steps_;
  std::vector<std::size_t> written_;
  Result result_;
};

}  // namespace wt
