#pragma once

#include "cache/database.hpp"

namespace wt {

inline constexpr int kSchemaVersion = 2;

// In a statement, this takes a GPU's name, arch and SM count.
inline constexpr const char* kGpuId = "(SELECT id FROM gpus WHERE name = ? AND arch = ? AND sms = ?)";

// Throws, and changes nothing, unless the file is a whole cache of a version that this build reads. A writer creates
// the schema in an empty file.
void open_schema(const Database& database, Database::Mode mode);

std::int64_t format_of(const Database& database);

// Adds the columns and indexes of format 2, which the caller must fill in the same transaction.
void add_places(const Database& database);

}  // namespace wt
