#pragma once

#include "cache/database.hpp"

namespace wt {

inline constexpr int kSchemaVersion = 1;

// Throws, and changes nothing, unless the file is a whole cache of a version that this build reads. A writer creates
// the schema in an empty file.
void open_schema(const Database& database, Database::Mode mode);

}  // namespace wt
