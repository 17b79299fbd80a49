#pragma once

#include <warptune/runtime.h>

#include "cache/cache.hpp"

namespace wt {

const char* name_of(warptune_match match);

std::vector<Gpu> gpus_of(const Table& table);

struct Revisions {
  OperationPtr dispatched;  // the table's, where it has one
  OperationPtr current;     // the built-in one or the folder's; none for a name that only the table knows
};

Revisions operation_revisions(const Table& table, const std::string& name_or_path);

}  // namespace wt
