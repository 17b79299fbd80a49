#include "cache/versions.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace wt {

std::string version_of(const Table& table) {
  std::vector<std::string> lines;
  lines.reserve(table.winners.size());
  for (const Winner& w : table.winners) {
    // Times are part of it, because the choice among other shapes' winners reads them.
    lines.push_back(fmt::format("{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}|{}", w.gpu.name, w.gpu.arch, w.gpu.sms, w.op,
                                w.revision, w.is_fallback, w.problem, w.template_name, w.config, name_of(w.origin),
                                w.time_us, w.library, w.cubin_key, w.compiler));
  }
  for (const auto& [name, operation] : table.operations) lines.push_back(name + "|" + operation->revision);
  std::ranges::sort(lines);
  return digest(join(lines, "\n"));
}

bool is_version(std::string_view text) {
  return text.size() == 16 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

fs::path versions_folder(const fs::path& path) { return path.string() + ".versions"; }

fs::path version_path(const fs::path& path, std::string_view version) {
  if (!is_version(version)) reject("a table's version is 16 hexadecimal digits, not {}", quote(version));
  return versions_folder(path) / fmt::format("{}.db", version);
}

Table read_table_version(const fs::path& path, std::string_view version) {
  const fs::path kept = version_path(path, version);
  Table table = read_table(fs::exists(kept) ? kept : path);
  if (const std::string found = version_of(table); found != version) {
    fail(ErrorKind::kStorage, "{} has version {}, and {} is not kept beside it", path.string(), found, version);
  }
  return table;
}

}  // namespace wt
