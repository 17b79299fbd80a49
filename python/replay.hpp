// The allocations and launches of one kind of call, ready to be repeated on other tensors of the same layouts.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "base/driver.hpp"
#include "python/framework.hpp"
#include "python/step.hpp"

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

  nb::object run(const nb::tuple& positional, const nb::dict& named, const nb::dict& numbers) {
    const Slots slots = gather(positional, named);
    if (!written_.empty()) framework_.mark_written(slots.pick(written_));  // autograd may have saved their contents
    const DeviceScope scope(device_);
    const warptune_stream stream = framework_.api.current_stream(device_);
    for (Step& step : steps_) step.launch(framework_.api, slots, numbers, stream);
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
