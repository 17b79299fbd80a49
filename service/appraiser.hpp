#pragma once

#include "runtime/dispatcher.hpp"

namespace wt {

// Guesses what tuning would gain, from the kernel that a table gives a problem today.
class Appraiser {
 public:
  Appraiser(const Table& table, Gpu gpu) : table_(table), gpu_(std::move(gpu)) {}

  // For one call. It is 0 where the table has a measured winner. Throws if no kernel can take the problem.
  double saving_us(const Operation& operation, const Problem& problem);

 private:
  const Table& table_;
  Table empty_;
  Gpu gpu_;
  std::map<std::pair<const Operation*, Options>, Dispatcher> dispatchers_;
};

}  // namespace wt
