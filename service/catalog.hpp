#pragma once

#include "kernels/operation.hpp"

namespace wt {

// The operations that clients may name: the built-in ones, and the folders that the service was started with. A name
// from a client is only ever looked up here, and never taken for a path.
class Catalog {
 public:
  struct Entry {
    OperationPtr operation;
    std::string word;  // that names it on a command line
  };

  explicit Catalog(const std::vector<std::string>& folders);

  [[nodiscard]] const Entry& at(const std::string& name) const;

 private:
  std::map<std::string, Entry> entries_;
};

}  // namespace wt
