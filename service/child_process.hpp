#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace wt {

// A program that runs at a low priority, with its output in files. It dies with this object, and with the thread that
// made it.
class ChildProcess {
 public:
  ChildProcess(const std::vector<std::string>& words, const fs::path& out, const fs::path& errors);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // As a shell gives it, once the program has ended.
  std::optional<int> status();

 private:
  pid_t pid_;
  std::optional<int> status_;
};

}  // namespace wt
