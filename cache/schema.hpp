#pragma once

#include "cache/database.hpp"

namespace wt {

inline constexpr int kSchemaVersion = 1;

// In a statement, this takes a GPU's name, arch and SM count.
inline constexpr const char* kGpuId = "(SELECT id FROM gpus WHERE name = ? AND arch = ? AND sms = ?)";

// Throws, and changes nothing, unless the file is a whole cache of a version that this build reads. A writer creates
// the schema in an empty file.
void open_schema(const Database& database, Database::Mode mode);

}  // namespace wt
