// warptune._native: hands any operation's tensors to libruntime.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "python/group.hpp"
#include "python/replay.hpp"

namespace wt {
namespace {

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

void define(nb::module_& module) {
  // Replays are cached until the process ends, and torch's registry of operators keeps that cache alive.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  module.attr("version") = WARPTUNE_VERSION;
  nb::class_<warptune::Operation>(module, "Operation");  // NOLINT(bugprone-unused-raii): it registers the type
  nb::class_<warptune::Table>(module, "Table")
      .def(nb::init<>())
      .def(nb::init<const std::string&>())
      .def(
          "prepare",
          [](const warptune::Table& table, const std::string& op, const std::string& options) {
            return table.prepare(op, options);
          },
          without_gil)
      .def(
          "reload",
          [](const warptune::Table& table, const std::optional<std::string>& version) {
            version ? table.reload(*version) : table.reload();
          },
          nb::arg().none(), without_gil)
      .def("version", &warptune::Table::version, without_gil);
  module.def(
      "record_misses",
      [](const std::optional<std::string>& folder) {
        folder ? warptune::record_misses(*folder) : warptune::stop_recording_misses();
      },
      nb::arg().none(), without_gil);
  define_group(module);
  nb::class_<Framework>(module, "Framework")
      .def(nb::init<nb::type_object, nb::tuple, nb::type_object, nb::callable, nb::callable>())
      .def("signature", &Framework::signature);
  nb::class_<Step>(module, "Step")
      .def(nb::init<nb::object, nb::callable>())
      .def("add_tensor", &Step::add_tensor)
      .def("add_number", &Step::add_number);
  nb::class_<Replay>(module, "Replay")
      .def(nb::init<const Framework&, int, std::vector<nb::callable>, std::vector<Step>, std::vector<std::size_t>,
                    Replay::Result>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::keep_alive<1, 2>())
      .def("run", &Replay::run)
      .def("select", &Replay::select);
}

}  // namespace
}  // namespace wt

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  wt::define(module);
}
