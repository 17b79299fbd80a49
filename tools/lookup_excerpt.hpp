#pragma once

#include "tools/command.hpp"
#include "tools/lookup.hpp"

namespace wt {

// A lookup's question, with only as much of the cache as its answers depend on.
class Excerpt {
 public:
  explicit Excerpt(const Invocation& invocation);

  // Throws if libruntime would find this winner's cubin damaged.
  void check_cubin(const Winner& winner);

  Revisions revisions;
  std::vector<Problem> problems;
  Gpu gpu;
  // For these problems, libruntime would take the same kernels from it as from the whole cache.
  Table table;

 private:
  [[nodiscard]] std::vector<Gpu> gpus_with_winners() const;

  std::optional<Cache> cache_;
  std::set<std::string> intact_cubins_;
};

}  // namespace wt
