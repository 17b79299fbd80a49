#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace wt {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path, std::size_t max_bytes);

// A new file beside `target` that takes its place in one step, or is removed. Readers see all of it or none.
class StagedFile {
 public:
  explicit StagedFile(const fs::path& target);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  [[nodiscard]] const fs::path& path() const { return path_; }
  void publish();

 private:
  fs::path target_;
  fs::path path_;
};

// Replaces a regular file in one step, and writes straight to a pipe or a device.
void write_file(const fs::path& path, std::string_view bytes);

}  // namespace wt
