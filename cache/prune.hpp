#pragma once

#include <set>

#include "cache/cache.hpp"

namespace wt {

struct PruneSettings {
  // The current revisions of these operations. For any other, the cache's own counts as current.
  std::vector<OperationPtr> sources;
  // Without one, no entry is stale for its compiler.
  std::optional<std::string> compiler;
  // The keys of cubins that belong to no operation, and stay.
  std::set<std::string> shared_cubins;
  bool is_dry_run = false;
};

struct Pruned {
  std::size_t winners = 0;
  std::size_t measurements = 0;
  std::size_t cubins = 0;
};

// Removes what neither dispatch nor a later tuning can use, in one transaction, and then shrinks the file.
Pruned prune(const Cache& cache, const PruneSettings& settings);

}  // namespace wt
