#include "base/files.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>

#include "base/error.hpp"

namespace wt {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void cannot(std::string_view verb, const fs::path& path) {
  fail(ErrorKind::kStorage, "cannot {} {}: {}", verb, path.string(), std::strerror(errno));
}

void write_in_place(const fs::path& path, std::string_view bytes, const fs::path& shown_as) {
  const File file(std::fopen(path.c_str(), "wbe"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() || std::fflush(file.get()) != 0) {
    cannot("write", shown_as);
  }
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) cannot("read", path);
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    bytes.append(buffer.data(), count);
    if (bytes.size() > max_bytes) reject("{} is larger than the limit of {} KiB", path.string(), max_bytes >> 10);
  }
  if (std::ferror(file.get()) != 0) cannot("read", path);
  return bytes;
}

StagedFile::StagedFile(const fs::path& target)
    : target_(fs::weakly_canonical(target)),
      path_(fmt::format("{}.{:08x}.tmp", target_.string(), std::random_device()())) {
  if (!File(std::fopen(path_.c_str(), "wbxe"))) cannot("write", target);
  if (fs::is_regular_file(target_)) fs::permissions(path_, fs::status(target_).permissions() | fs::perms::owner_write);
}

StagedFile::~StagedFile() {
  std::error_code ignored;
  fs::remove(path_, ignored);
}

void StagedFile::publish() {
  const File file(std::fopen(path_.c_str(), "rbe"));
  if (!file || fsync(fileno(file.get())) != 0 || std::rename(path_.c_str(), target_.c_str()) != 0) {
    cannot("write", target_);
  }
}

void write_file(const fs::path& path, std::string_view bytes) {
  if (fs::exists(path) && !fs::is_regular_file(path)) return write_in_place(path, bytes, path);
  StagedFile staged(path);
  write_in_place(staged.path(), bytes, path);
  staged.publish();
}

}  // namespace wt
