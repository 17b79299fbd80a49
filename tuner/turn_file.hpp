#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace wt {

// A lock that the measuring processes of one machine hold while they use a GPU. It ends with its process.
class TurnFile {
 public:
  // `bus` is the GPU's place on the PCI bus.
  explicit TurnFile(const std::string& bus);

  void lock() const;
  void unlock() const;

 private:
  Descriptor file_;
};

}  // namespace wt
