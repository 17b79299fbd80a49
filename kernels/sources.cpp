#include "kernels/sources.hpp"

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxFileBytes = 1 << 20;
constexpr std::size_t kMaxFolderEntries = 1000;
constexpr std::size_t kMaxFolderBytes = 16 << 20;

SourceFiles common_headers() {
  SourceFiles files;
  for (const auto& [path, text] : embedded_templates()) {
    if (path.starts_with("common/")) files.emplace(path, text);
  }
  return files;
}

bool is_source(const fs::path& path) {
  const fs::path extension = path.extension();
  return extension == ".cu" || extension == ".cuh" || extension == ".h" || extension == ".hpp";
}

std::string without_byte_order_mark(std::string text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

}  // namespace

std::vector<std::string> builtin_operation_names() {
  std::vector<std::string> names;
  for (const auto& [path, text] : embedded_templates()) {
    if (fs::path(path).filename() == kManifestFile) names.push_back(fs::path(path).parent_path());
  }
  return names;
}

SourceFiles builtin_sources(std::string_view name) {
  SourceFiles files = common_headers();
  const std::string prefix = std::string(name) + "/";
  for (const auto& [path, text] : embedded_templates()) {
    if (path.starts_with(prefix)) files.emplace(path.substr(prefix.size()), text);
  }
  if (!files.contains(kManifestFile)) {
    reject("unknown operation {}; built in: {}", quote(name), join(builtin_operation_names(), ", "));
  }
  return files;
}

SourceFiles folder_sources(const fs::path& folder) {
  SourceFiles files = common_headers();
  files[kManifestFile] = without_byte_order_mark(read_file(folder / kManifestFile, kMaxFileBytes));
  std::size_t entries = 0;
  std::size_t bytes = 0;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    if (++entries > kMaxFolderEntries) reject("{} holds more than {} files", folder.string(), kMaxFolderEntries);
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && is_source(entry->path())) {
      std::string& text = files[entry->path().lexically_relative(folder)];
      text = without_byte_order_mark(read_file(entry->path(), kMaxFileBytes));
      bytes += text.size();
      if (bytes > kMaxFolderBytes)
        reject("{} holds more than {} MiB of source", folder.string(), kMaxFolderBytes >> 20);
    }
  }
  return files;
}

SourceFiles reachable_sources(const SourceFiles& files, const std::string& file) {
  SourceFiles reached;
  std::vector<fs::path> pending{file, "common/types.cuh"};
  while (!pending.empty()) {
    const auto found = files.find(pending.back().lexically_normal().string());
    pending.pop_back();
    if (found == files.end() || !reached.insert(*found).second) continue;
    for (const std::string_view line : split(found->second, "\n")) {
      if (!trim(line).starts_with('#')) continue;
      const auto words = split(line, "# \t\r\"<>");
      if (words.size() < 2 || words[0] != "include") continue;
      pending.emplace_back(words[1]);
      pending.push_back(fs::path(found->first).parent_path() / words[1]);
    }
  }
  return reached;
}

std::string digest_of(const SourceFiles& files) {
  std::string listing;
  for (const auto& [path, text] : files) listing += fmt::format("{} {}\n", digest(text), path);
  return digest(listing);
}

}  // namespace wt
