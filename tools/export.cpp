#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/exchange.hpp"
#include "cache/revalidate.hpp"
#include "tools/command.hpp"
#include "tools/lookup.hpp"
#include "tuner/record.hpp"

namespace wt {
namespace {

std::string choose_format(const Invocation& invocation) {
  static const std::map<std::string, std::string> by_extension{
      {".csv", "csv"}, {".json", "json"}, {".h", "header"}, {".hpp", "header"}, {".db", "table"}, {".sqlite", "table"}};
  const auto known =
      by_extension.find(lower(fs::path(invocation.text("output").value_or("stdout.csv")).extension().string()));
  if (!invocation.has("format") && !invocation.has("json") && known == by_extension.end()) {
    reject("the output's name does not tell its format; give --format csv, json, header or table");
  }
  std::string format = invocation.has("format") ? lower(invocation.flags.at("format"))
                       : invocation.has("json") ? "json"
                                                : known->second;
  if (format != "csv" && format != "json" && format != "header" && format != "table") {
    reject("--format must be csv, json, header or table, not {}", quote(format));
  }
  return format;
}

// An export replaces its file, and a cache holds measurements that no export has.
void protect_caches(const fs::path& output, const fs::path& source) {
  if (!fs::is_regular_file(output)) return;
  if (fs::equivalent(output, source))
    reject("{} is the cache that is being exported; choose another file", output.string());
  if (is_database(output) && !Cache(output, Cache::Mode::kRead).measured_problems().empty()) {
    reject("{} is a cache with measurements; choose another file, or merge with `warptune import`", output.string());
  }
}

void keep_gpu(Table& table, const Gpu& gpu) {
  std::erase_if(table.winners, [&](const Winner& winner) { return winner.gpu != gpu; });
  std::map<std::string, PackedCubin> used;
  for (const Winner& winner : table.winners) used.insert(table.cubins.extract(winner.cubin_key + winner.compiler));
  table.cubins = std::move(used);
}

std::vector<Winner> sorted_winners(const Table& table) {
  std::map<std::tuple<std::string, int, std::string, Options, bool, Dimensions>, Winner> sorted;
  for (const Winner& winner : table.winners) {
    const Operation& operation = *table.operations.at(winner.op);
    if (winner.is_fallback && is_usual_fallback(operation, winner)) continue;  // an import adds that one itself
    const Problem problem = parse_problem(operation, winner.problem, Missing::kIsExample);
    sorted[{winner.gpu.name, winner.gpu.sms, winner.op, problem.options, winner.is_fallback, problem.dimensions}] =
        winner;
  }
  std::vector<Winner> winners;
  winners.reserve(sorted.size());
  for (auto& [key, winner] : sorted) winners.push_back(std::move(winner));
  return winners;
}

void write_text(const std::optional<std::string>& output, const std::string& text) {
  if (output) {
    write_file(*output, text);
  } else {
    fmt::print("{}", text);
  }
}

// The same for a text that is too large to hold.
void write_pieces(const std::optional<std::string>& output, const std::function<void(const Sink&)>& produce) {
  if (!output) return produce([](std::string_view piece) { fmt::print("{}", piece); });
  std::optional<StagedFile> staged;
  if (!fs::exists(*output) || fs::is_regular_file(*output)) staged.emplace(*output);
  std::ofstream file(staged ? staged->path() : fs::path(*output), std::ios::binary);
  produce([&](std::string_view piece) {
    if (!(file << piece << std::flush)) fail(ErrorKind::kStorage, "cannot write {}: {}", *output, std::strerror(errno));
  });
  if (staged) staged->publish();
}

// Each word must be the operation's name, or one of the problem's NAME=VALUE.
bool answers_to_all(const ProblemKey& key, const std::vector<std::string>& words) {
  const auto own = split(key.problem, " ");
  return std::ranges::all_of(
      words, [&](const std::string& word) { return word == key.op || std::ranges::find(own, word) != own.end(); });
}

int export_measurements(const Invocation& invocation) {
  const auto output = invocation.text("output");
  const bool is_packed = output && lower(*output).ends_with(".gz");
  if ((!is_packed || invocation.has("format") || invocation.has("json")) && choose_format(invocation) != "csv")
    reject("--measurements writes only CSV; name the output .csv or .csv.gz");

  const Cache cache(invocation.cache_path(), Cache::Mode::kRead);
  const auto gpu = invocation.has("gpu") ? std::optional(choose_gpu(invocation, cache.gpus())) : std::nullopt;
  std::vector<ProblemKey> keys = cache.measured_problems();
  std::erase_if(
      keys, [&](const ProblemKey& key) { return (gpu && key.gpu != *gpu) || !answers_to_all(key, invocation.words); });
  if (keys.empty()) {
    reject("{} has no measurements{}", invocation.cache_path().string(),
           invocation.words.empty() ? " to export; run `warptune tune` first"
                                    : " of " + quote(join(invocation.words, " ")));
  }
  if (output) protect_caches(*output, invocation.cache_path());
  std::size_t count = 0;
  write_pieces(output,
               [&](const Sink& sink) { count = record_problems(invocation.cache_path(), keys, is_packed, sink); });
  if (output) fmt::print(stderr, "Wrote {} measurements to {}.\n", count, *output);
  return 0;
}

int run_export(const Invocation& invocation) {
  if (invocation.has("measurements")) return export_measurements(invocation);
  if (!invocation.words.empty()) reject("unexpected {}; name the output with -o", quote(invocation.words[0]));
  const std::string format = choose_format(invocation);
  const auto output = invocation.text("output");
  const std::string array_name = invocation.text("name").value_or("warptune_entries");
  if (!is_identifier(array_name)) reject("--name must be a C identifier, not {}", quote(array_name));
  if (format == "table" && !output) reject("a table needs a file: give -o FILE");

  Table table = invocation.read_table();
  if (invocation.has("gpu")) keep_gpu(table, choose_gpu(invocation, gpus_of(table)));
  if (invocation.has("no-library")) std::ranges::for_each(table.winners, &Winner::drop_library);
  const std::vector<Winner> winners = sorted_winners(table);
  if (winners.empty())
    reject("{} has no winners to export; run `warptune tune` first", invocation.cache_path().string());
  if (output) protect_caches(*output, invocation.cache_path());

  if (format == "table") {
    write_table(table, output.value_or(""));
  } else {
    const std::string text = format == "csv"    ? to_csv(winners)
                             : format == "json" ? to_json(winners)
                                                : to_header(winners, array_name);
    write_text(output, text);
  }
  if (output) fmt::print(stderr, "Wrote {} winners to {}.\n", winners.size(), *output);
  return 0;
}

}  // namespace

Command export_command() {
  return {"export",
          "[--format csv|json|header|table] [-o FILE] [--measurements [OP] [NAME=VALUE...]]",
          "Write the winners as CSV, JSON, a C++ header or a deployable table",
          {{"format", "NAME", "csv, json, header or table (default: from the output's extension, or csv)"},
           {"output,o", "FILE", "where to write (default: stdout)"},
           {"gpu", "NAME", "only this GPU's winners or measurements"},
           {"name", "NAME", "of a header's array (default: warptune_entries)"},
           {"no-library", nullptr, "leave out the vendor library's algorithms, so that only templates are launched"},
           {"measurements", nullptr, "every measurement instead, as CSV for `replay` (gzipped if FILE ends in .gz)"},
           kCacheFlag,
           kJsonFlag},
          run_export};
}

}  // namespace wt
