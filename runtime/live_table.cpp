#include "runtime/live_table.hpp"

#include "base/error.hpp"
#include "cache/versions.hpp"
#include "runtime/miss_log.hpp"

namespace wt {

const char* LiveOperation::keep(std::string_view text) const {
  const std::lock_guard lock(mutex_);
  const auto found = strings_.find(text);
  return (found != strings_.end() ? found : strings_.emplace(text).first)->c_str();
}

warptune_selection LiveOperation::select(std::span<const warptune_argument> arguments) const {
  return prepared_.use([&](const PreparedOperation& prepared) {
    warptune_selection selection = prepared.select(arguments);
    selection.template_name = keep(selection.template_name);
    selection.config = keep(selection.config);
    return selection;
  });
}

LiveTable::LiveTable(const std::optional<fs::path>& path)
    : has_file_(true), path_(path), table_(std::make_shared<const Table>(read_table(path))) {
  if (path_) path_ = fs::absolute(*path_);  // the process may change its folder before it reloads
}

LiveTable::LiveTable(Table contents) : has_file_(false), table_(std::make_shared<const Table>(std::move(contents))) {}

std::string LiveTable::version() const {
  const std::lock_guard lock(mutex_);
  if (version_.empty()) version_ = version_of(*table_);
  return version_;
}

std::shared_ptr<const Table> LiveTable::contents() const {
  const std::lock_guard lock(mutex_);
  return table_;
}

std::shared_ptr<LiveOperation> LiveTable::prepare(std::string_view name_or_path, std::string_view options) const {
  const std::lock_guard lock(mutex_);
  auto operation = std::make_shared<LiveOperation>(std::make_unique<PreparedOperation>(table_, name_or_path, options));
  std::erase_if(operations_, [](const auto& weak) { return weak.expired(); });
  operations_.push_back(operation);
  return operation;
}

Table LiveTable::read(const std::optional<std::string>& version) const {
  if (!has_file_) reject("a table that was made from entries has no file to reload");
  if (!version) return read_table(path_);
  const auto file = path_ ? path_ : default_cache_path();
  if (!file) reject("there is no default cache: neither WARPTUNE_CACHE, XDG_CACHE_HOME nor HOME is set");
  return read_table_version(*file, *version);
}

void LiveTable::reload(const std::optional<std::string>& version) {
  const std::lock_guard lock(mutex_);
  if (version_.empty()) version_ = version_of(*table_);
  if (version == version_) return;
  auto table = std::make_shared<const Table>(read(version));
  std::string found = version_of(*table);
  if (found == version_) return;

  std::vector<std::pair<std::shared_ptr<LiveOperation>, std::unique_ptr<const PreparedOperation>>> moves;
  for (const auto& weak : operations_) {
    if (const auto operation = weak.lock()) {
      moves.emplace_back(operation,
                         operation->prepared_.use([&](const PreparedOperation& old) { return old.moved_to(table); }));
    }
  }
  for (auto& [operation, prepared] : moves) operation->prepared_.replace(std::move(prepared));
  table_ = std::move(table);
  version_ = std::move(found);
  if (MissCounter* misses = active_miss_counter()) misses->age();
}

}  // namespace wt
