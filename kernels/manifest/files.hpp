#pragma once

#include <toml++/toml.h>

#include <functional>

#include "kernels/sources.hpp"

namespace wt {

struct Manifest {
  std::string file;  // its path among the operation's files
  toml::table document;
};

// What an `extends` names.
struct Base {
  bool is_builtin;
  fs::path folder;            // or the built-in's name
  std::string manifest_file;  // its manifest's path among the files of the operation that extends it
};

// An operation's own manifest, and then each that it extends in turn. `fetch` may first add a base's to `files`.
std::vector<Manifest> parse_manifests(
    const SourceFiles& files, const fs::path& folder,
    const std::function<void(const Base&)>& fetch = [](const Base&) {});

}  // namespace wt
