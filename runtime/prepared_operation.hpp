#pragma once

#include "runtime/binder.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/miss_counter.hpp"
#include "runtime/precedents.hpp"

namespace wt {

// The table's revision of an operation, whose cubins it holds, or else the built-in one or the folder's.
OperationPtr find_operation(const Table& table, std::string_view name_or_path);

class Group;

// An operation with fixed options, ready to launch on any device.
class PreparedOperation {
 public:
  // `table` may hold winners of an operation that it does not define. They are checked here, and compiled on first use.
  // A collective operation needs a `group`, and no other takes one.
  PreparedOperation(const std::shared_ptr<const Table>& table, std::string_view name_or_path, std::string_view options,
                    std::shared_ptr<const Group> group = nullptr);

  // The same on another table, ready for the devices that this one has met.
  [[nodiscard]] std::unique_ptr<const PreparedOperation> moved_to(const std::shared_ptr<const Table>& table) const;

  void launch(std::span<const warptune_argument> arguments, CUstream stream) const;
  [[nodiscard]] warptune_selection select(std::span<const warptune_argument> arguments) const;

 private:
  static constexpr int kMaxDevices = 64;

  struct Device {
    std::atomic<Dispatcher*> ready = nullptr;
    Table checked_entries;
    std::unique_ptr<Dispatcher> dispatcher;
  };

  PreparedOperation(const std::shared_ptr<const Table>& table, OperationPtr operation, std::string_view word,
                    std::string_view options, std::shared_ptr<const Group> group = nullptr);

  Dispatcher::Choice choose_in_group(Dispatcher& dispatcher, Values& call) const;
  Dispatcher& current_dispatcher(std::span<const warptune_argument> arguments) const;
  Dispatcher& create_dispatcher(CUdevice ordinal) const;

  std::shared_ptr<const Table> table_;
  OperationPtr operation_;
  std::string word_, options_text_;  // as the caller gave them
  std::shared_ptr<const Group> group_;
  Options options_;
  std::uint64_t identity_;  // of the revision and the options, for the other ranks
  std::int64_t nccl_version_ = 0;
  Formula group_bytes_;
  const MissSource& miss_source_;
  Binder binder_;
  mutable Precedents precedents_;
  mutable std::mutex mutex_;
  mutable std::array<Device, kMaxDevices> devices_;
};

}  // namespace wt
