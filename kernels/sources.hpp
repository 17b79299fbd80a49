#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace wt {

inline constexpr const char* kManifestFile = "op.toml";

// Texts by the path that an #include gives.
using SourceFiles = std::map<std::string, std::string, std::less<>>;

// The files under kernels/templates, compiled into the library.
const SourceFiles& embedded_templates();

std::vector<std::string> builtin_operation_names();
bool is_builtin_operation(std::string_view name);

// An operation's files, with those that it inherits and the headers under common/.
SourceFiles builtin_sources(std::string_view name);
SourceFiles folder_sources(const fs::path& folder);

// `file`, common/types.cuh and all that they include.
SourceFiles reachable_sources(const SourceFiles& files, const std::string& file);

std::string digest_of(const SourceFiles& files);

}  // namespace wt
