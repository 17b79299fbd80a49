// One recorded launch, and the tensors that it is repeated on.
#pragma once

#include <algorithm>
#include <array>
#include <vector>
#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "python/dlpack.hpp"

namespace wt {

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

// The GIL guards it, but is released while libruntime compiles or waits for room in the stream.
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
    bindings_.push_back({name, argument, slot, byte_offset});
  }

  void add_number(const nb::str& name, nb::handle value) { bindings_.push_back({name, number_of(name, value)}); }

  // `numbers` are further arguments, which are not part of the recording.
  void launch(const ExchangeApi& api, const Slots& slots, const nb::dict& numbers, warptune_stream stream) {
    Arguments arguments = bind(api, slots, numbers);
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
    return select(bind(api, slots, nb::dict()));
  }

 private:
  static constexpr std::size_t kMaxArguments = 64;

  struct Arguments {
    std::array<warptune::Argument, kMaxArguments + 1> items;  // with room for scratch
    std::size_t count = 0;
  };

  struct Binding {
    nb::str name;  // owns the argument's
    warptune::Argument argument;
    std::size_t slot = 0;
    std::int64_t byte_offset = 0;
  };

  static warptune::Argument number_of(const nb::str& name, nb::handle value) {
    double number = 0;
    if (!nb::try_cast(value, number)) {
      nb::raise_type_error("%s must be a tensor or a number, not %s", name.c_str(), nb::inst_name(value).c_str());
    }
    return warptune::number(name.c_str(), number);
  }

  [[nodiscard]] Arguments bind(const ExchangeApi& api, const Slots& slots, const nb::dict& numbers) const {
    if (bindings_.size() + numbers.size() > kMaxArguments) reject("a launch has more than {} arguments", kMaxArguments);
    Arguments arguments;
    for (const Binding& binding : bindings_) {
      warptune::Argument& argument = arguments.items[arguments.count++] = binding.argument;
      if (argument.rank > 0) argument.data = api.address_of(slots[binding.slot]) + binding.byte_offset;
    }
    for (const auto [name, value] : numbers)
      arguments.items[arguments.count++] = number_of(nb::borrow<nb::str>(name), value);
    return arguments;
  }

  [[nodiscard]] warptune::Selection select(const Arguments& arguments) const {
    const nb::gil_scoped_release released;
    return operation_->select(arguments.items.data(), arguments.count);
  }

  void launch_with_scratch(const ExchangeApi& api, Arguments& arguments, std::int64_t bytes, warptune_stream stream) {
    std::size_t count = arguments.count;
    nb::object scratch;
    if (bytes > 0) {
      scratch = allocate_scratch_(nb::make_tuple(bytes));
      arguments.items[count++] = {"scratch", api.address_of(scratch), WARPTUNE_U8, 1, {bytes}, {1}, 0};
    }
    const nb::gil_scoped_release released;
    operation_->launch(arguments.items.data(), count, stream);
  }

  nb::object owner_;
  const warptune::Operation* operation_;
  nb::callable allocate_scratch_;
  std::vector<Binding> bindings_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace wt
