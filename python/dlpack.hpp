// Reads a framework's tensors through DLPack's C exchange API, so that no part of the framework is linked.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <warptune/runtime.h>

#include <cstdint>

namespace wt {

namespace nb = nanobind;

// DLPackExchangeAPI of DLPack 1.x, which nanobind does not declare. Its functions return 0, or set a Python error.
struct ExchangeApi {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const ExchangeApi* older;
  void* managed_tensor_allocator;
  void* managed_tensor_from_py_object_no_sync;
  void* managed_tensor_to_py_object_no_sync;
  int (*dltensor_from_py_object_no_sync)(void* object, nb::dlpack::dltensor* tensor);
  int (*current_work_stream)(std::int32_t device_type, std::int32_t device_id, warptune_stream* stream);

  [[nodiscard]] const char* address_of(nb::handle value) const {
    nb::dlpack::dltensor tensor;
    if (dltensor_from_py_object_no_sync(value.ptr(), &tensor) != 0) throw nb::python_error();
    return static_cast<const char*>(tensor.data) + tensor.byte_offset;
  }

  [[nodiscard]] warptune_stream current_stream(int device) const {
    warptune_stream stream = nullptr;
    if (current_work_stream(nb::device::cuda::value, device, &stream) != 0) throw nb::python_error();
    return stream;
  }
};

inline const ExchangeApi& exchange_api_of(nb::handle tensor_type) {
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

}  // namespace wt
