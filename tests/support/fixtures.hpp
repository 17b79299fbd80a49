#pragma once

#include <sys/types.h>

#include "cache/cache.hpp"
#include "cache/json.hpp"
#include "tests/support/catch.hpp"

namespace wt::test {

Gpu h100();
const Operation& gemm();

// Leave the process with the status that CTest reports as skipped.
[[noreturn]] void skip(const char* reason);
void require_gpu(int least_arch = 80);

// Throws unless `from` occurs in the text.
std::string replaced(std::string text, const std::string& from, const std::string& to);

// The same operation, with one piece of one file replaced.
OperationPtr edited(const Operation& operation, const std::string& file, const std::string& from,
                    const std::string& to);

struct Run {
  int status;
  std::string out;
  std::string err;

  [[nodiscard]] Json json() const;
};

// A temporary folder, with a cache in it for the commands that run there.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }
  [[nodiscard]] std::string cache() const { return path("cache.db"); }
  [[nodiscard]] std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& text) const;
  void edit(const std::string& name, const std::string& from, const std::string& to) const;
  // Copies one of tests/ops here.
  void copy_operation(const std::string& name) const;

  // A shell line, with `warptune` on its PATH. `shell` hides any GPU from it, so that results are the same everywhere.
  [[nodiscard]] Run shell(const std::string& line) const;
  [[nodiscard]] Run shell_with_gpu(const std::string& line) const;
  // Requires success.
  Run run(const std::string& line) const;           // NOLINT(modernize-use-nodiscard)
  Run run_with_gpu(const std::string& line) const;  // NOLINT(modernize-use-nodiscard)

 private:
  fs::path folder_;
};

// Runs `action` in a forked process, which exits with 0 unless it throws.
pid_t in_child(const std::function<void()>& action);
int status_of(pid_t child);

}  // namespace wt::test
