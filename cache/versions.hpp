#pragma once

#include "cache/cache.hpp"

// A table's version is a digest of what it launches, so it is the same in every process and for every copy.
namespace wt {

std::string version_of(const Table& table);
bool is_version(std::string_view text);

// Where `serve` and `sync` keep the recent versions of the table at `path`.
fs::path versions_folder(const fs::path& path);
fs::path version_path(const fs::path& path, std::string_view version);

// That very version: from the file itself, or from those that are kept beside it.
Table read_table_version(const fs::path& path, std::string_view version);

}  // namespace wt
