#pragma once

#include "runtime/prepared_operation.hpp"
#include "runtime/swappable.hpp"

namespace wt {

// A prepared operation that follows its table's reloads.
class LiveOperation {
 public:
  explicit LiveOperation(std::unique_ptr<const PreparedOperation> prepared) : prepared_(std::move(prepared)) {}

  void launch(std::span<const warptune_argument> arguments, CUstream stream) const {
    prepared_.use([&](const PreparedOperation& prepared) { prepared.launch(arguments, stream); });
  }
  // Its strings outlast a reload.
  [[nodiscard]] warptune_selection select(std::span<const warptune_argument> arguments) const;

 private:
  friend class LiveTable;

  const char* keep(std::string_view text) const;

  Swappable<PreparedOperation> prepared_;
  mutable std::mutex mutex_;
  mutable std::set<std::string, std::less<>> strings_;
};

// A table that can be read again, with the operations that came from it.
class LiveTable {
 public:
  // With no path, the default cache.
  explicit LiveTable(const std::optional<fs::path>& path);
  explicit LiveTable(Table contents);

  [[nodiscard]] std::string version() const;
  [[nodiscard]] std::shared_ptr<const Table> contents() const;
  std::shared_ptr<LiveOperation> prepare(std::string_view name_or_path, std::string_view options) const;

  // Moves every operation to what the file holds now, or to that very version. If it throws, nothing has changed.
  void reload(const std::optional<std::string>& version);

 private:
  [[nodiscard]] Table read(const std::optional<std::string>& version) const;

  bool has_file_;
  std::optional<fs::path> path_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Table> table_;
  mutable std::string version_;  // once someone has asked
  mutable std::vector<std::weak_ptr<LiveOperation>> operations_;
};

}  // namespace wt
