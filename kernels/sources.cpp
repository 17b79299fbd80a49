#include "kernels/sources.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "kernels/manifest/files.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxFileBytes = 1 << 20;
constexpr std::size_t kMaxFolderEntries = 1000;
constexpr std::size_t kMaxFolderBytes = 16 << 20;

SourceFiles embedded_under(const std::string& prefix, std::size_t letters_dropped) {
  SourceFiles files;
  for (const auto& [path, text] : embedded_templates()) {
    if (path.starts_with(prefix)) files.emplace(path.substr(letters_dropped), text);
  }
  return files;
}

bool is_source(const fs::path& path) {
  const fs::path extension = path.extension();
  return extension == ".cu" || extension == ".cuh" || extension == ".h" || extension == ".hpp" || extension == ".inl" ||
         extension == ".inc";
}

std::string read_text(const fs::path& path) {
  std::error_code reported_by_reading;
  if (fs::is_other(path, reported_by_reading)) reject("{} is not a regular file", path.string());  // a pipe would block
  return std::string(without_byte_order_mark(read_file(path, kMaxFileBytes)));
}

// The names in the #include lines, as views of `text`.
std::vector<std::string_view> included_names(std::string_view text) {
  std::vector<std::string_view> names;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    std::string_view line = text.substr(start, end - start);
    if (line.find('#') == std::string_view::npos) continue;
    const auto skip = [&](std::string_view word) {
      line = trim(line);
      if (!line.starts_with(word)) return false;
      line.remove_prefix(word.size());
      return true;
    };
    if (skip("#") && skip("include") && (skip("\"") || skip("<")))
      names.push_back(line.substr(0, line.find_first_of("\">")));
  }
  return names;
}

// NVRTC finds a header only under the very name that it was given, so each #include is spelled from the folder's root.
std::string with_rooted_includes(const SourceFiles& files, const fs::path& file, const std::string& text) {
  std::string rooted;
  const char* copied = text.data();
  for (const std::string_view name : included_names(text)) {
    for (const fs::path& path : {(file.parent_path() / name).lexically_normal(), fs::path(name).lexically_normal()}) {
      if (!files.contains(path.string())) continue;
      rooted.append(copied, name.data()).append(path.string());
      copied = name.data() + name.size();
      break;
    }
  }
  return rooted.append(copied, text.data() + text.size());
}

SourceFiles own_builtin_files(const std::string& name) {
  SourceFiles files = embedded_under(name + "/", name.size() + 1);
  if (!files.contains(kManifestFile)) {
    reject("unknown operation {}; built in: {}", quote(name), join(builtin_operation_names(), ", "));
  }
  return files;
}

SourceFiles own_folder_files(const fs::path& folder) {
  SourceFiles files;
  files[kManifestFile] = read_text(folder / kManifestFile);
  std::size_t entries = 0;
  std::size_t bytes = 0;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    if (++entries > kMaxFolderEntries) reject("{} holds more than {} files", folder.string(), kMaxFolderEntries);
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && is_source(entry->path())) {
      std::string& text = files[entry->path().lexically_relative(folder)];
      text = read_text(entry->path());
      bytes += text.size();
      if (bytes > kMaxFolderBytes)
        reject("{} holds more than {} MiB of source", folder.string(), kMaxFolderBytes >> 20);
    }
  }
  return files;
}

// Adds the files that `files` lacks: from each operation that it extends in turn, and then the common headers.
SourceFiles completed(SourceFiles files, const fs::path& folder) {
  parse_manifests(files, folder, [&](const Base& base) {
    SourceFiles inherited = base.is_builtin ? own_builtin_files(base.folder) : own_folder_files(base.folder);
    files[base.manifest_file] = inherited.at(kManifestFile);
    files.merge(inherited);
  });
  files.merge(embedded_under("common/", 0));
  return files;
}

}  // namespace

std::vector<std::string> builtin_operation_names() {
  std::vector<std::string> names;
  for (const auto& [path, text] : embedded_templates()) {
    if (fs::path(path).filename() == kManifestFile) names.push_back(fs::path(path).parent_path());
  }
  return names;
}

bool is_builtin_operation(std::string_view name) { return std::ranges::count(builtin_operation_names(), name) > 0; }

SourceFiles builtin_sources(std::string_view name) { return completed(own_builtin_files(std::string(name)), name); }

SourceFiles folder_sources(const fs::path& folder) {
  SourceFiles files = completed(own_folder_files(folder), folder);
  for (auto& [path, text] : files) {
    if (is_source(path)) text = with_rooted_includes(files, path, text);
  }
  return files;
}

SourceFiles reachable_sources(const SourceFiles& files, const std::string& file) {
  SourceFiles reached;
  std::vector<std::string_view> pending{file, "common/types.cuh"};
  while (!pending.empty()) {
    const auto found = files.find(pending.back());
    pending.pop_back();
    if (found == files.end() || !reached.insert(*found).second) continue;
    const auto& [path, text] = *found;
    if (text.find('\0') != std::string::npos) reject("{} holds a zero byte; save it as UTF-8", path);
    for (const std::string_view name : included_names(text)) {
      // NVRTC would read it from the disk, and no digest would notice an edit to it.
      if (name.starts_with('/')) {
        reject("{}:{}: {} lies outside the operation's folder", path, std::count(text.data(), name.data(), '\n') + 1,
               quote(name));
      }
      pending.push_back(name);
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
