#include "service/shelf.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "service/limits.hpp"

namespace wt {
namespace {

// A process that was just killed may hold the lock for a moment longer.
Descriptor lock_file(const fs::path& path, const fs::path& table) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644));
  for (int tries = 0; file.get() >= 0; ++tries) {
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
    if (errno != EWOULDBLOCK) break;
    if (tries == 50) reject("another `warptune serve` or `warptune sync` is writing {}", table.string());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  fail(ErrorKind::kStorage, "cannot lock {}: {}", path.string(), std::strerror(errno));
}

void protect_measurements(const fs::path& path) {
  if (fs::exists(path) && !Cache(path, Cache::Mode::kRead).measured_problems().empty()) {
    reject("{} is a cache with measurements; choose another file for the table", path.string());
  }
}

}  // namespace

Shelf::Shelf(fs::path path) : path_(std::move(path)) {
  protect_measurements(path_);
  fs::create_directories(versions_folder(path_));
  lock_ = lock_file(versions_folder(path_) / "lock", path_);
  remove_leftovers();
}

// Files that a killed writer had staged.
void Shelf::remove_leftovers() const {
  for (const fs::path& file : fs::directory_iterator(versions_folder(path_))) {
    if (file.extension() == ".tmp" || file.extension() == ".tmp-journal") fs::remove(file);
  }
  for (const fs::path& file : fs::directory_iterator(fs::absolute(path_).parent_path())) {
    if (file.extension() == ".tmp" && file.stem().stem() == path_.filename()) fs::remove(file);
  }
}

std::vector<std::string> Shelf::versions() const {
  std::vector<std::pair<fs::file_time_type, std::string>> dated;
  for (const fs::path& file : fs::directory_iterator(versions_folder(path_))) {
    std::error_code is_gone;
    const auto time = fs::last_write_time(file, is_gone);
    if (!is_gone && file.extension() == ".db" && is_version(file.stem().string()))
      dated.emplace_back(time, file.stem());
  }
  std::ranges::sort(dated, std::greater());
  std::vector<std::string> names;
  names.reserve(dated.size());
  for (auto& [time, name] : dated) names.push_back(std::move(name));
  return names;
}

std::string Shelf::bytes_of(std::string_view version) const {
  return read_file(version_path(path_, version), kMaxTableBytes);
}

void Shelf::add(const Table& table, std::string_view version) const {
  write_table(table, version_path(path_, version));
}

void Shelf::add(std::string_view bytes, std::string_view version) const {
  StagedFile staged(version_path(path_, version));
  write_file(staged.path(), bytes);
  try {
    static_cast<void>(read_table_version(staged.path(), version));
  } catch (const Error&) {
    fail(ErrorKind::kStorage, "the table that came as version {} is damaged, or needs a newer warptune", version);
  }
  staged.publish();
}

void Shelf::make_current(std::string_view version) const {
  protect_measurements(path_);  // an application may have tuned into its table since the last version
  write_file(path_, bytes_of(version));
  fs::last_write_time(version_path(path_, version), fs::file_time_type::clock::now());
  const std::vector<std::string> kept = versions();
  for (std::size_t i = kKeptVersions; i < kept.size(); ++i) {
    if (kept[i] != version) fs::remove(version_path(path_, kept[i]));
  }
}

}  // namespace wt
