#pragma once

#include <list>
#include <set>

#include "tuner/task.hpp"

namespace wt {

// Hands out tasks in their order, but prefers one whose family is not being tuned. A family differs only in the
// dimensions that vary between calls, so each of its problems can then start from the winner of the last.
class WorkList {
 public:
  void add(const Task& task);

  // The task's place among those added.
  std::optional<std::size_t> take();
  void finish(std::size_t place);

 private:
  using Family = std::pair<const Operation*, Problem>;

  std::vector<Family> families_;
  std::list<std::size_t> waiting_;
  std::multiset<Family> busy_;
};

}  // namespace wt
