#include "cache/prune.hpp"
#include "base/error.hpp"
#include "cache/json.hpp"
#include "tools/command.hpp"
#include "tuner/harness.hpp"

namespace wt {
namespace {

std::optional<std::string> local_compiler() {
  try {
    return compiler_version();
  } catch (const Error&) {
    return std::nullopt;
  }
}

PruneSettings read_settings(const Invocation& invocation) {
  PruneSettings settings{.compiler = local_compiler(), .is_dry_run = invocation.has("dry-run")};
  std::set<std::string> names;
  for (const std::string& word : invocation.words) {
    const OperationPtr& source = settings.sources.emplace_back(load_operation(word));
    if (!names.insert(source->name).second) reject("two of the operations are called {}", source->name);
  }
  // A reader never creates the file, so a mistyped path is an error.
  for (const Gpu& gpu : Cache(invocation.cache_path(), Cache::Mode::kRead).gpus()) {
    settings.shared_cubins.insert(harness_job(gpu.arch).key);
  }
  return settings;
}

int run_prune(const Invocation& invocation) {
  const PruneSettings settings = read_settings(invocation);
  const fs::path path = invocation.cache_path();
  const std::uintmax_t bytes_before = fs::file_size(path);
  const Pruned pruned = prune(Cache(path, settings.is_dry_run ? Cache::Mode::kRead : Cache::Mode::kWrite), settings);
  const std::uintmax_t bytes_after = fs::file_size(path);

  if (invocation.has("json")) {
    fmt::print("{}", json_text({{"dry_run", settings.is_dry_run},
                                {"winners", pruned.winners},
                                {"measurements", pruned.measurements},
                                {"cubins", pruned.cubins},
                                {"bytes_before", bytes_before},
                                {"bytes_after", bytes_after}}));
    return 0;
  }
  fmt::print("{} {} winners, {} measurements and {} cubins.\n", settings.is_dry_run ? "Would remove" : "Removed",
             pruned.winners, pruned.measurements, pruned.cubins);
  if (bytes_after != bytes_before)
    fmt::print("{} went from {} KiB to {} KiB.\n", path.string(), bytes_before >> 10, bytes_after >> 10);
  return 0;
}

}  // namespace

Command prune_command() {
  return {"prune",
          "[OP...]",
          "Remove stale entries from the whole cache; an operation that is named is judged by its present source",
          {{"dry-run", nullptr, "count what would be removed, and change nothing"}, kCacheFlag, kJsonFlag},
          run_prune};
}

}  // namespace wt
