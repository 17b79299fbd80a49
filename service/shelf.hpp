#pragma once

#include "base/descriptor.hpp"
#include "cache/versions.hpp"

namespace wt {

// The table file that applications open, with its recent versions beside it. One process at a time may write them.
class Shelf {
 public:
  explicit Shelf(fs::path path);

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] bool holds(std::string_view version) const { return fs::exists(version_path(path_, version)); }
  // The one that was last made current comes first.
  [[nodiscard]] std::vector<std::string> versions() const;
  [[nodiscard]] std::string bytes_of(std::string_view version) const;

  void add(const Table& table, std::string_view version) const;
  // Throws unless the bytes are an intact table of that version.
  void add(std::string_view bytes, std::string_view version) const;

  // Replaces the file in one step, and drops the oldest versions.
  void make_current(std::string_view version) const;

 private:
  void remove_leftovers() const;

  fs::path path_;
  Descriptor lock_;
};

}  // namespace wt
