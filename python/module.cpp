// warptune._native: hands any operation's tensors to libruntime. It knows no framework, only DLPack.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <optional>
#include <warptune/runtime.hpp>

#include "base/driver.hpp"
#include "base/error.hpp"

namespace nb = nanobind;
namespace dlpack = nb::dlpack;

namespace wt {
namespace {

constexpr std::size_t kMaxArguments = 64;

// DLPackExchangeAPI of DLPack 1.x, which nanobind does not declare. Its functions return 0, or set a Python error.
struct ExchangeApi {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const ExchangeApi* older;
  void* managed_tensor_allocator;
  void* managed_tensor_from_py_object_no_sync;
  void* managed_tensor_to_py_object_no_sync;
  int (*dltensor_from_py_object_no_sync)(void* object, dlpack::dltensor* tensor);
  int (*current_work_stream)(std::int32_t device_type, std::int32_t device_id, warptune_stream* stream);
};

const ExchangeApi& exchange_api_of(nb::handle tensor_type) {
  const nb::object capsule = nb::getattr(tensor_type, "__dlpack_c_exchange_api__", nb::none());
  if (capsule.is_none()) throw nb::import_error("warptune needs DLPack's C exchange API, as in torch 2.10 and later");
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (api == nullptr) throw nb::python_error();
  while (api != nullptr && api->major_version != 1) api = api->older;
  if (api == nullptr || api->dltensor_from_py_object_no_sync == nullptr) {
    throw nb::import_error("these tensors do not offer version 1 of DLPack's C exchange API");
  }
  return *api;
}

// Any other dtype becomes 0, which libruntime rejects by naming the one it expects.
std::int32_t to_dtype(dlpack::dtype dtype) {
  using enum dlpack::dtype_code;
  const auto is = [&](dlpack::dtype_code code, std::uint8_t bits) {
    return dtype == dlpack::dtype{static_cast<std::uint8_t>(code), bits, 1};
  };
  if (is(Bfloat, 16)) return WARPTUNE_BF16;
  if (is(Float8_E4M3FN, 8)) return WARPTUNE_FP8;
  if (is(Float, 16)) return WARPTUNE_FP16;
  if (is(Float, 32)) return WARPTUNE_FP32;
  if (is(Float, 64)) return WARPTUNE_FP64;
  if (is(UInt, 8)) return WARPTUNE_U8;
  if (is(Int, 32)) return WARPTUNE_I32;
  if (is(Int, 64)) return WARPTUNE_I64;
  return 0;
}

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

// The arguments of one call. It borrows the tensors, which the caller keeps alive.
class Call {
 public:
  Call(nb::handle tensor_type, const ExchangeApi& api, const std::vector<std::string>& names, const nb::args& values)
      : api_(api) {
    if (values.size() != names.size()) reject("{} values are given for {} names", values.size(), names.size());
    auto name = names.begin();
    for (const nb::handle value : values) {
      if (PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type.ptr()))) {
        add_tensor(name->c_str(), value);
      } else if (!value.is_none()) {
        add_number(name->c_str(), value);
      }
      ++name;
    }
    if (first_tensor_ == nullptr) reject("no argument is a tensor");
  }

  void add_tensor(const char* name, nb::handle value) {
    dlpack::dltensor tensor;
    if (api_.dltensor_from_py_object_no_sync(value.ptr(), &tensor) != 0) {
      nb::python_error cause;
      nb::raise_from(cause, PyExc_ValueError, "%s must be a dense tensor in a GPU's memory", name);
    }
    check_device(name, tensor.device);
    if (tensor.ndim > WARPTUNE_MAX_RANK) reject("{} has more than {} axes", name, WARPTUNE_MAX_RANK);
    // Rank 0 means a number to libruntime, so a tensor with no axes gets one of size 1.
    const char* data = static_cast<const char*>(tensor.data) + tensor.byte_offset;
    warptune::Argument& argument = arguments_[count_++];
    argument = {name, data, to_dtype(tensor.dtype), std::max(tensor.ndim, 1), {1}, {1}, 0};
    std::copy_n(tensor.shape, tensor.ndim, argument.shape);
    std::copy_n(tensor.strides, tensor.ndim, argument.strides);
  }

  [[nodiscard]] warptune_stream stream() const {
    warptune_stream stream = nullptr;
    if (api_.current_work_stream(nb::device::cuda::value, device_, &stream) != 0) throw nb::python_error();
    return stream;
  }

  [[nodiscard]] const warptune::Argument* data() const { return arguments_.data(); }
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] int device() const { return device_; }

 private:
  void add_number(const char* name, nb::handle value) {
    double number = 0;
    if (!nb::try_cast(value, number)) {
      nb::raise_type_error("%s must be a tensor or a number, not %s", name, nb::inst_name(value).c_str());
    }
    arguments_[count_++] = warptune::number(name, number);
  }

  void check_device(const char* name, dlpack::device device) {
    if (device.device_type != nb::device::cuda::value) reject("{} must be on a CUDA device", name);
    if (first_tensor_ == nullptr) {
      first_tensor_ = name;
      device_ = device.device_id;
    } else if (device.device_id != device_) {
      reject("{} is on cuda:{}, but {} is on cuda:{}", name, device.device_id, first_tensor_, device_);
    }
  }

  const ExchangeApi& api_;
  std::array<warptune::Argument, kMaxArguments + 1> arguments_;  // the last is for scratch
  std::size_t count_ = 0;
  const char* first_tensor_ = nullptr;
  int device_ = 0;
};

// An operation with its options and the order of its arguments fixed. The GIL guards it.
class Launcher {
 public:
  Launcher(const warptune::Table& table, const std::string& op, const std::string& options,
           std::vector<std::string> names, nb::type_object tensor_type, nb::callable allocate_scratch)
      : operation_(table.prepare(op, options)),
        names_(std::move(names)),
        tensor_type_(std::move(tensor_type)),
        api_(exchange_api_of(tensor_type_)),
        allocate_scratch_(std::move(allocate_scratch)) {
    if (names_.size() > kMaxArguments) reject("{} is given more than {} arguments", op, kMaxArguments);
  }

  void launch(const nb::args& values) {
    Call call(tensor_type_, api_, names_, values);
    const DeviceScope scope(call.device());
    // Most operations never need scratch, and are spared the selection that asks for it.
    if (!has_needed_scratch_) {
      try {
        return operation_.launch(call.data(), call.size(), call.stream());
      } catch (const warptune::Error& error) {
        if (error.status() != WARPTUNE_BAD_INPUT || scratch_bytes(call) == 0) throw;
        has_needed_scratch_ = true;
      }
    }
    nb::object scratch;
    if (const std::int64_t bytes = scratch_bytes(call); bytes > 0) {
      scratch = allocate_scratch_(bytes, call.device());
      call.add_tensor("scratch", scratch);
    }
    operation_.launch(call.data(), call.size(), call.stream());
  }

  [[nodiscard]] nb::tuple select(const nb::args& values) const {
    const Call call(tensor_type_, api_, names_, values);
    const DeviceScope scope(call.device());
    const warptune::Selection chosen = operation_.select(call.data(), call.size());
    constexpr std::array kMatches{"exact", "nearby", "general", "default"};
    return nb::make_tuple(kMatches.at(chosen.match), chosen.origin, chosen.template_name, chosen.config);
  }

 private:
  [[nodiscard]] std::int64_t scratch_bytes(const Call& call) const {
    return operation_.select(call.data(), call.size()).scratch_bytes;
  }

  warptune::Operation operation_;
  std::vector<std::string> names_;
  nb::type_object tensor_type_;
  const ExchangeApi& api_;
  nb::callable allocate_scratch_;
  bool has_needed_scratch_ = false;
};

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](int status, const char* message) {
    PyErr_SetString(status == WARPTUNE_BAD_INPUT ? PyExc_ValueError : PyExc_RuntimeError, message);
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const warptune::Error& error) {
    raise(error.status(), error.what());
  } catch (const Error& error) {
    raise(static_cast<int>(error.kind()), error.what());
  }
}

}  // namespace
}  // namespace wt

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  // Launchers are cached until the process ends, and torch's registry of operators keeps that cache alive.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(wt::translate_error);
  module.attr("version") = WARPTUNE_VERSION;
  nb::class_<warptune::Table>(module, "Table").def(nb::init<>()).def(nb::init<const std::string&>());
  nb::class_<wt::Launcher>(module, "Launcher")
      .def(nb::init<const warptune::Table&, const std::string&, const std::string&, std::vector<std::string>,
                    nb::type_object, nb::callable>())
      .def("launch", &wt::Launcher::launch)
      .def("select", &wt::Launcher::select);
}
