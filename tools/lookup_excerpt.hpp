#pragma once

#include "tools/command.hpp"
#include "tools/lookup.hpp"

namespace wt {

// A lookup's question, with only as much of the cache as its answer depends on. The table has no cubins.
class Excerpt {
 public:
  explicit Excerpt(const Invocation& invocation);

  // Throws if libruntime would find this winner's cubin damaged.
  void check_cubin(const Winner& winner);

  Table table;
  Revisions revisions;
  std::vector<Problem> problems;
  Gpu gpu;

 private:
  void read(const Invocation& invocation);
  [[nodiscard]] std::vector<Gpu> gpus_with_winners() const;
  bool read_own_winners();

  std::optional<Cache> cache_;
  std::set<std::string> intact_cubins_;
};

}  // namespace wt
