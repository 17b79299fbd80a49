// A thin C++17 layer over warptune/runtime.h, which documents each call. Failures throw warptune::Error.
#pragma once

#include <warptune/runtime.h>

#include <array>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace warptune {

using Argument = warptune_argument;
using Selection = warptune_selection;

class Error : public std::runtime_error {
 public:
  Error(warptune_status status, const char* message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] warptune_status status() const { return status_; }

 private:
  warptune_status status_;
};

inline void check(warptune_status status) {
  if (status != WARPTUNE_OK) throw Error(status, warptune_last_error());
}

// Dense and row-major, unless `strides` gives one stride for each axis.
inline Argument tensor(const char* name, const void* data, warptune_dtype dtype, std::initializer_list<int64_t> shape,
                       std::initializer_list<int64_t> strides = {}) {
  if (shape.size() > WARPTUNE_MAX_RANK || (!std::empty(strides) && strides.size() != shape.size())) {
    throw Error(WARPTUNE_BAD_INPUT, (std::string(name) + " has too many axes, or not one stride for each").c_str());
  }
  Argument argument{name, data, dtype, static_cast<int32_t>(shape.size()), {}, {}, 0};
  uint64_t dense = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    argument.shape[axis] = shape.begin()[axis];
    argument.strides[axis] = std::empty(strides) ? static_cast<int64_t>(dense) : strides.begin()[axis];
    dense *= static_cast<uint64_t>(argument.shape[axis]);
  }
  return argument;
}

inline Argument number(const char* name, double value) { return {name, nullptr, 0, 0, {}, {}, value}; }

inline void record_misses(const std::string& folder) { check(warptune_record_misses(folder.c_str())); }
inline void stop_recording_misses() { check(warptune_record_misses(nullptr)); }
inline void save_misses() { check(warptune_save_misses()); }

class Operation {
 public:
  explicit Operation(warptune_operation* handle) : handle_(handle, warptune_release) {}

  void launch(std::initializer_list<Argument> arguments, warptune_stream stream) const {
    launch(arguments.begin(), arguments.size(), stream);
  }
  void launch(const Argument* arguments, size_t count, warptune_stream stream) const {
    check(warptune_launch(handle_.get(), arguments, count, stream));
  }

  [[nodiscard]] Selection select(std::initializer_list<Argument> arguments) const {
    return select(arguments.begin(), arguments.size());
  }
  [[nodiscard]] Selection select(const Argument* arguments, size_t count) const {
    Selection selection{};
    check(warptune_select(handle_.get(), arguments, count, &selection));
    return selection;
  }

 private:
  std::shared_ptr<warptune_operation> handle_;
};

class Table {
 public:
  // The default cache.
  Table() : Table(opened(warptune_open, nullptr)) {}
  explicit Table(const std::string& path) : Table(opened(warptune_open, path.c_str())) {}
  // The array in a header that `warptune export` wrote.
  template <size_t Count>
  explicit Table(const warptune_entry (&entries)[Count])  // NOLINT(modernize-avoid-c-arrays)
      : Table(opened(warptune_open_entries, entries, Count)) {}

  [[nodiscard]] Operation prepare(const std::string& op, const std::string& options = "") const {
    warptune_operation* operation = nullptr;
    check(warptune_prepare(handle_.get(), op.c_str(), options.c_str(), &operation));
    return Operation(operation);
  }

  void reload() const { check(warptune_reload(handle_.get(), nullptr)); }
  void reload(const std::string& version) const { check(warptune_reload(handle_.get(), version.c_str())); }

  [[nodiscard]] std::string version() const {
    std::array<char, WARPTUNE_VERSION_SIZE> text{};
    check(warptune_table_version(handle_.get(), text.data()));
    return text.data();
  }

 private:
  friend class Group;

  explicit Table(warptune_table* handle) : handle_(handle, warptune_close) {}

  template <class Open, class... Source>
  static warptune_table* opened(Open open, Source... source) {
    warptune_table* table = nullptr;
    check(open(source..., &table));
    return table;
  }

  std::shared_ptr<warptune_table> handle_;
};

using GroupSettings = warptune_group_settings;

class Group {
 public:
  Group(const Table& table, const GroupSettings& settings, int32_t rank, warptune_all_gather all_gather,
        void* context) {
    warptune_group* group = nullptr;
    check(warptune_join(table.handle_.get(), &settings, rank, all_gather, context, &group));
    handle_.reset(group, warptune_leave);
  }

  // One rank on each of `devices`, all in this process.
  static std::vector<Group> join_all(const Table& table, GroupSettings settings, const std::vector<int32_t>& devices) {
    std::vector<warptune_group*> handles(devices.size());
    settings.ranks = static_cast<int32_t>(devices.size());
    check(warptune_join_all(table.handle_.get(), &settings, devices.data(), handles.data()));
    std::vector<Group> groups(handles.size(), Group());
    for (size_t rank = 0; rank < groups.size(); ++rank) groups[rank].handle_.reset(handles[rank], warptune_leave);
    return groups;
  }

  [[nodiscard]] Operation prepare(const std::string& op, const std::string& options = "") const {
    warptune_operation* operation = nullptr;
    check(warptune_group_prepare(handle_.get(), op.c_str(), options.c_str(), &operation));
    return Operation(operation);
  }

  void wait(warptune_stream stream) const { check(warptune_group_wait(handle_.get(), stream)); }

 private:
  Group() = default;

  std::shared_ptr<warptune_group> handle_;
};

}  // namespace warptune
