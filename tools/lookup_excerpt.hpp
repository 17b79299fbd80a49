#pragma once

#include "runtime/selector.hpp"
#include "tools/command.hpp"
#include "tools/lookup.hpp"

namespace wt {

// A lookup's question, with only as much of the cache as its answers depend on.
class Excerpt {
 public:
  explicit Excerpt(const Invocation& invocation);

  // A table from which libruntime would take the same kernel as from the whole cache. It has no cubins.
  [[nodiscard]] Table table_for(const Problem& problem);
  // Throws if libruntime would find this winner's cubin damaged.
  void check_cubin(const Winner& winner);

  Revisions revisions;
  std::vector<Problem> problems;
  Gpu gpu;

 private:
  // The winners that serve one option set.
  struct Choices {
    Gpu gpu;  // on which they were found
    Selector selector;
  };

  [[nodiscard]] std::vector<Gpu> gpus_with_winners() const;
  [[nodiscard]] Gpu lending_gpu(const Options& options) const;
  const Choices& choices_for(const Options& options);

  std::optional<Cache> cache_;
  std::map<Options, Choices> choices_;
  std::set<std::string> intact_cubins_;
};

}  // namespace wt
