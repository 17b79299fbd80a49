#include "tools/lookup.hpp"
#include "base/error.hpp"
#include "cache/json.hpp"
#include "cache/revalidate.hpp"
#include "runtime/prepared_operation.hpp"
#include "tools/lookup_excerpt.hpp"
#include "tools/text_table.hpp"

namespace wt {
namespace {

// What has changed since the winner was measured, or nothing. `current` is the operation as it is today, if known.
std::string staleness(const Winner& winner, const Operation* current) {
  if (current != nullptr && current->revision != winner.revision && !winner.is_fallback) {
    const auto offered = if_offered(*current, winner);
    if (!offered) return "the template no longer offers this config";
    if (offered->record.fingerprint != winner.fingerprint) return "the template changed";
  }
  try {
    if (winner.origin == Origin::kMeasured && winner.compiler != compiler_version())
      return "it was tuned with " + winner.compiler;
  } catch (const Error&) {
    return "";  // with no compiler here, there is none to differ from
  }
  return "";
}

std::pair<TextTable, Json> find_answers(const Invocation& invocation) {
  Excerpt excerpt(invocation);
  const auto& [stored, current] = excerpt.revisions;
  const Operation& operation = *stored;
  const Gpu& gpu = excerpt.gpu;

  TextTable text({"problem", "match", "tuned for", "origin", "us", "config", "note"});
  Json rows = Json::array();
  std::map<Options, Dispatcher> dispatchers;
  for (const Problem& problem : excerpt.problems) {
    check_problem(operation, problem, gpu);
    Dispatcher& dispatcher =
        dispatchers.try_emplace(problem.options, excerpt.table, operation, problem.options, gpu).first->second;
    const Values call = problem_values(operation, problem, gpu);
    const Dispatcher::Kernel& kernel = dispatcher.choose(call).kernel;
    if (kernel.winner != nullptr) excerpt.check_cubin(*kernel.winner);
    const warptune_selection selection = dispatcher.describe(kernel, call);

    const bool is_nearby = selection.match == WARPTUNE_MATCH_NEARBY;
    const bool is_own = selection.match == WARPTUNE_MATCH_EXACT && selection.borrowed == 0;
    const double time_us = is_own ? kernel.winner->time_us : 0;
    const std::string library = is_own && library_competes(operation, call) ? kernel.winner->library : "";
    const bool runs_library = !library.empty() && is_of_installed_library(library);
    const std::string config = fmt::format("{} {}", selection.template_name, selection.config);
    const std::string stale = kernel.winner != nullptr ? staleness(*kernel.winner, current.get()) : "";
    std::string note = selection.borrowed != 0 ? "borrowed from " + kernel.winner->gpu.name : "";
    if (!library.empty())
      note = runs_library ? "falls back to " + config : "a library that is not installed won: " + library;
    if (!stale.empty()) note += (note.empty() ? "stale: " : "; stale: ") + stale;
    text.add({title_of(operation, problem), name_of(selection.match),
              is_nearby ? brief_text(operation, {kernel.tuned_for, problem.options}) : "", selection.origin,
              time_cell(runs_library ? kernel.winner->library_us : time_us), runs_library ? library : config, note});
    rows.push_back({{"op", operation.name},
                    {"problem", assignments_json(problem_text(operation, problem))},
                    {"gpu", gpu.name},
                    {"match", name_of(selection.match)},
                    {"tuned_for", is_nearby ? assignments_json(kernel.winner->problem) : Json()},
                    {"origin", selection.origin},
                    {"time_us", time_us > 0 ? Json(time_us) : Json()},
                    {"template", selection.template_name},
                    {"config", assignments_json(selection.config)},
                    {"library", library.empty() ? Json() : Json(library)},
                    {"library_us", library.empty() ? Json() : Json(kernel.winner->library_us)},
                    {"library_is_installed", library.empty() ? Json() : Json(runs_library)},
                    {"borrowed_from", selection.borrowed != 0 ? Json(kernel.winner->gpu.name) : Json()},
                    {"stale", stale.empty() ? Json() : Json(stale)}});
  }
  return {text, rows};
}

int lookup(const Invocation& invocation) {
  const auto [text, rows] = find_answers(invocation);  // so that a slow reader of the output holds no lock on the cache
  if (invocation.has("json")) {
    fmt::print("{}", json_text(rows));
  } else {
    text.print();
  }
  return 0;
}

}  // namespace

const char* name_of(warptune_match match) { return std::array{"exact", "nearby", "general", "default"}[match]; }

std::vector<Gpu> gpus_of(const Table& table) {
  std::vector<Gpu> gpus;
  for (const Winner& winner : table.winners) {
    if (std::ranges::find(gpus, winner.gpu) == gpus.end()) gpus.push_back(winner.gpu);
  }
  return gpus;
}

Revisions operation_revisions(const Table& table, const std::string& name_or_path) {
  if (table.operations.contains(name_or_path) && !is_builtin_operation(name_or_path)) {
    return {table.operations.at(name_or_path), nullptr};
  }
  const OperationPtr current = load_operation(name_or_path);
  return {table.operations.contains(current->name) ? table.operations.at(current->name) : current, current};
}

Command lookup_command() {
  return {"lookup",
          "OP NAME=VALUE[,VALUE...]...",
          "Show which config libruntime launches for a problem, how near the match is, and its origin",
          {{"gpu", "NAME", "the GPU (default: the local one, or the only one in the cache)"}, kCacheFlag, kJsonFlag},
          lookup};
}

}  // namespace wt
