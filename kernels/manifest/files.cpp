#include "kernels/manifest/files.hpp"

#include <algorithm>
#include <sstream>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxBases = 4;

Manifest parse_manifest(const SourceFiles& files, const Base& place) {
  const std::string path = place.folder / kManifestFile;
  const auto manifest = files.find(place.manifest_file);
  if (manifest == files.end()) reject("{} is missing", path);
  // toml++ limits the nesting of values but not of dotted keys, which it walks recursively.
  std::istringstream lines(manifest->second);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (std::ranges::count(line, '.') > 256) reject("{}:{}: a line holds more than 256 dots", path, number);
  }
  try {
    return {place.manifest_file, toml::parse(manifest->second, path)};
  } catch (const toml::parse_error& error) {
    reject("{}:{}: {}", path, error.source().begin.line, error.description());
  }
}

Base base_named(const toml::node& extends, const Base& derived) {
  const std::string name = extends.value_or(std::string());
  if (name.empty() || name.starts_with('/')) reject("extends must be a built-in's name or a relative path");
  const bool is_builtin = name.find('/') == std::string::npos;
  return {is_builtin, is_builtin ? fs::path(name) : derived.folder / name,
          fs::path(derived.manifest_file).parent_path() / name / kManifestFile};
}

}  // namespace

std::vector<Manifest> parse_manifests(const SourceFiles& files, const fs::path& folder,
                                      const std::function<void(const Base&)>& fetch) {
  std::vector<Manifest> manifests;
  manifests.reserve(kMaxBases + 1);  // a copied table would forget its lines
  for (Base place{false, folder, kManifestFile};;) {
    const toml::node* extends = manifests.emplace_back(parse_manifest(files, place)).document.get("extends");
    if (extends == nullptr) return manifests;
    in_context(fmt::format("{}:{}", (place.folder / kManifestFile).string(), extends->source().begin.line), [&] {
      if (manifests.size() > kMaxBases) reject("extends goes in a circle, or more than {} deep", kMaxBases);
      place = base_named(*extends, place);
      fetch(place);
    });
  }
}

}  // namespace wt
