// What the module knows of the framework whose tensors it is given.
#pragma once

#include <array>
#include <cstring>

#include "python/dlpack.hpp"

namespace wt {

// Visits a call's values in order. A tuple, such as `out` of an operation with several outputs, counts as its items.
template <class Visit>
void for_each_value(const nb::tuple& positional, const nb::dict& named, Visit&& visit) {
  const auto unpack = [&](nb::handle value) {
    if (!PyTuple_Check(value.ptr())) return visit(value);
    for (const nb::handle item : nb::borrow<nb::tuple>(value)) visit(item);
  };
  for (const nb::handle value : positional) unpack(value);
  for (const auto [name, value] : named) unpack(value);
}

class Framework {
 public:
  Framework(nb::type_object tensor_type, nb::tuple plain_types, nb::type_object dtype_type,
            nb::callable is_grad_enabled, nb::callable mark_written)
      : api(exchange_api_of(tensor_type)),
        mark_written(std::move(mark_written)),
        tensor_type_(std::move(tensor_type)),
        plain_types_(std::move(plain_types)),
        dtype_type_(std::move(dtype_type)),
        is_grad_enabled_(std::move(is_grad_enabled)) {}

  [[nodiscard]] bool is_tensor(nb::handle value) const {
    return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type_.ptr()));
  }

  // Bytes that are the same for calls that differ only in their tensors' addresses and contents. None if a tensor is
  // not dense in a GPU's memory, or a value has an unknown type. With `plain_only`, also None if the framework has to
  // see the call: for a tensor of no plain type, or one that autograd follows.
  [[nodiscard]] nb::object signature(const nb::tuple& positional, const nb::dict& named, bool plain_only) const {
    Signature signature;
    const bool follows_gradients = plain_only && is_grad_enabled_().is(Py_True);
    for (const nb::handle value : positional) signature.add(length_of(value));
    for (const auto [name, value] : named) {
      signature.add(length_of(value));
      add_setting(name, signature);
    }
    signature.add('|');
    for_each_value(positional, named, [&](nb::handle value) {
      if (!is_tensor(value)) return add_setting(value, signature);
      if (plain_only && !is_plain(value)) return signature.spoil();
      if (follows_gradients && value.attr(requires_grad_).is(Py_True)) return signature.spoil();
      add_tensor(value, signature);
    });
    return signature.finish();
  }

  const ExchangeApi& api;
  const nb::callable mark_written;

 private:
  class Signature {
   public:
    void add_bytes(const void* bytes, std::size_t count) {
      if (count > bytes_.size() - size_) return spoil();
      if (count > 0) std::memcpy(&bytes_[size_], bytes, count);
      size_ += count;
    }
    void add(const auto&... values) { (add_bytes(&values, sizeof values), ...); }
    void spoil() { is_spoilt_ = true; }
    [[nodiscard]] nb::object finish() const {
      if (is_spoilt_) return nb::none();
      return nb::bytes(bytes_.data(), size_);
    }

   private:
    std::array<char, 8192> bytes_;
    std::size_t size_ = 0;
    bool is_spoilt_ = false;
  };

  static std::int16_t length_of(nb::handle value) {
    return static_cast<std::int16_t>(PyTuple_Check(value.ptr()) ? nb::len(value) : -1);
  }

  [[nodiscard]] bool is_plain(nb::handle tensor) const {
    for (const nb::handle type : plain_types_) {
      if (tensor.type().is(type)) return true;
    }
    return false;
  }

  void add_tensor(nb::handle value, Signature& signature) const {
    nb::dlpack::dltensor tensor;
    if (api.dltensor_from_py_object_no_sync(value.ptr(), &tensor) != 0) {
      PyErr_Clear();
      return signature.spoil();
    }
    if (tensor.device.device_type != nb::device::cuda::value) return signature.spoil();
    signature.add('T', tensor.device.device_id, tensor.dtype, tensor.ndim);
    signature.add_bytes(tensor.shape, tensor.ndim * sizeof(std::int64_t));
    signature.add_bytes(tensor.strides, tensor.ndim * sizeof(std::int64_t));
  }

  void add_setting(nb::handle value, Signature& signature) const {
    std::int64_t whole = 0;
    if (value.is_none() || PyBool_Check(value.ptr()) || value.type().is(dtype_type_)) {
      signature.add('O', reinterpret_cast<std::uintptr_t>(value.ptr()));  // these objects live for ever
    } else if (PyUnicode_Check(value.ptr())) {
      Py_ssize_t size = 0;
      const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
      if (text == nullptr) throw nb::python_error();
      signature.add('S', size);
      signature.add_bytes(text, size);
    } else if (PyFloat_Check(value.ptr())) {
      signature.add('F', PyFloat_AS_DOUBLE(value.ptr()));
    } else if (PyLong_Check(value.ptr()) && nb::try_cast(value, whole)) {
      signature.add('I', whole);
    } else {
      signature.spoil();
    }
  }

  nb::type_object tensor_type_;
  nb::tuple plain_types_;
  nb::type_object dtype_type_;
  nb::callable is_grad_enabled_;
  nb::object requires_grad_ = nb::steal(PyUnicode_InternFromString("requires_grad"));
};

}  // namespace wt
