// libruntime's groups. A call that may wait for another rank releases the GIL, since that rank may be a thread.
#pragma once

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <cstring>

#include "python/replay.hpp"

namespace wt {

struct GroupSettings {
  std::int32_t ranks;
  bool uses_nccl;
  std::int64_t bytes;
  double timeout_seconds;
  std::vector<std::uintptr_t> buffers;

  [[nodiscard]] warptune::GroupSettings view() const {
    if (!buffers.empty() && std::ssize(buffers) != ranks)
      reject("buffers must have one for each of the {} ranks", ranks);
    return {ranks, uses_nccl ? 1 : 0, bytes, timeout_seconds,
            buffers.empty() ? nullptr : reinterpret_cast<void* const*>(buffers.data())};
  }
};

inline warptune::Group join(const warptune::Table& table, const GroupSettings& settings, int device, int rank,
                            const nb::callable& gather) {
  struct Context {
    const nb::callable& gather;
    std::size_t ranks;
    std::exception_ptr failure;
  } context{gather, static_cast<std::size_t>(settings.ranks)};
  const auto all_gather = [](void* untyped, const void* own, void* all, std::size_t bytes) {
    auto& [call, ranks, failure] = *static_cast<Context*>(untyped);
    const nb::gil_scoped_acquire acquired;
    try {
      const auto gathered = nb::cast<nb::bytes>(call(nb::bytes(own, bytes)));
      if (gathered.size() != ranks * bytes) reject("the ranks are not all joining a group");
      std::memcpy(all, gathered.data(), gathered.size());
      return 0;
    } catch (...) {
      failure = std::current_exception();
      return 1;
    }
  };
  try {
    const DeviceScope scope(device);
    const nb::gil_scoped_release released;
    return {table, settings.view(), rank, all_gather, &context};
  } catch (const warptune::Error&) {
    if (context.failure) std::rethrow_exception(context.failure);
    throw;
  }
}

inline void define_group(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> waits;
  nb::class_<GroupSettings>(module, "GroupSettings")
      .def(nb::init<std::int32_t, bool, std::int64_t, double, std::vector<std::uintptr_t>>());
  nb::class_<warptune::Group>(module, "Group")
      .def("prepare", [](const warptune::Group& group, const std::string& op,
                         const std::string& options) { return group.prepare(op, options); })
      .def(
          "wait",
          [](const warptune::Group& group, std::uintptr_t stream) {
            group.wait(std::bit_cast<warptune_stream>(stream));
          },
          waits);
  module.def("group_buffer_bytes", warptune_group_buffer_bytes);
  module.def("join", join);
  module.def(
      "join_all",
      [](const warptune::Table& table, const GroupSettings& settings, const std::vector<std::int32_t>& devices) {
        return warptune::Group::join_all(table, settings.view(), devices);
      },
      waits);
}

}  // namespace wt
