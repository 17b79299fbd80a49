#include "cache/recording.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/csv.hpp"
#include "cache/gzip.hpp"
#include "cache/kernel_tuner.hpp"

namespace wt {
namespace {

const std::vector<std::string> kColumns{"gpu",    "op",      "problem", "revision",    "template",
                                        "config", "outcome", "time_us", "estimate_us", "cubin"};
const std::vector<std::string> kRequiredColumns{"config", "time_us"};
constexpr std::size_t kMaxColumns = 16;

std::string time_text(double us) { return us > 0 ? fmt::format("{:.5g}", us) : ""; }

double parse_time(std::string_view column, const std::string& cell) {
  const auto time = cell.empty() ? 0. : parse_real(cell);
  if (!time || !std::isfinite(*time) || *time < 0) reject("{} must be a time, not {}", column, quote(cell));
  return *time;
}

// A cell takes many times its size in memory, so their number is bounded before any is read.
void check_cell_count(std::string_view text) {
  constexpr std::size_t kTitleBytes = 4096;
  const std::string_view first_rows = text.substr(0, text.find_first_of("\r\n", kTitleBytes));
  if (read_csv(first_rows, kRequiredColumns).columns.size() > kMaxColumns)
    reject("it has more than {} columns", kMaxColumns);
  const auto is_separator = [](char letter) {
    return letter == ',' || letter == ';' || letter == '\t' || letter == '|';
  };
  if (std::cmp_greater(std::ranges::count_if(text, is_separator), kMaxColumns * kMaxRecordedConfigs))
    reject("it has more than {} cells", kMaxColumns * kMaxRecordedConfigs);
}

std::vector<Recording> parse_csv(std::string_view text) {
  check_cell_count(text);
  const CsvTable table = read_csv(text, kRequiredColumns);
  std::vector<Recording> recordings;
  std::map<std::array<std::string, 4>, std::size_t> places;
  for (const CsvRow& row : table.rows) {
    const auto cell = [&](std::string_view name) {
      const std::size_t column = std::ranges::find(table.columns, name) - table.columns.begin();
      return column < row.cells.size() ? row.cells[column] : "";
    };
    const std::array key{cell("gpu"), cell("op"), cell("problem"), cell("revision")};
    const auto [place, is_new] = places.try_emplace(key, recordings.size());
    if (is_new) recordings.push_back({key[0], key[1], key[2], key[3]});
    in_context(fmt::format("row {}", row.number), [&] {
      RecordedConfig recorded{cell("template"),
                              cell("config"),
                              cell("outcome").empty() ? Outcome::kOk : parse_outcome(cell("outcome")),
                              parse_time("time_us", cell("time_us")),
                              parse_time("estimate_us", cell("estimate_us")),
                              cell("cubin")};
      if (recorded.outcome == Outcome::kOk && recorded.time_us == 0) reject("a config that is ok needs a time_us");
      if (recorded.config.size() > kMaxRecordedConfigBytes)
        reject("its config is longer than {} bytes", kMaxRecordedConfigBytes);
      parse_assignments(recorded.config);
      recordings[place->second].configs.push_back(std::move(recorded));
    });
  }
  return recordings;
}

void keep_latest(std::vector<RecordedConfig>& configs) {
  std::unordered_map<std::string, std::size_t> places;
  std::vector<RecordedConfig> kept;
  for (RecordedConfig& recorded : configs) {
    const auto [place, is_new] = places.try_emplace(identity_of(recorded), kept.size());
    (is_new ? kept.emplace_back() : kept[place->second]) = std::move(recorded);
  }
  configs = std::move(kept);
}

}  // namespace

std::string identity_of(const RecordedConfig& recorded) {
  auto words = split(recorded.config, " ");
  std::ranges::sort(words);
  return fmt::format("{} {}", recorded.template_name, fmt::join(words, " "));
}

std::string to_csv(const std::vector<Recording>& recordings) {
  constexpr std::size_t kUsualRowBytes = 400;
  std::size_t rows = 0;
  for (const Recording& recording : recordings) rows += recording.configs.size();
  std::string text = csv_line(kColumns);
  text.reserve(rows * kUsualRowBytes);
  for (const auto& [gpu, op, problem, revision, configs] : recordings) {
    std::string start = csv_line({gpu, op, problem, revision});
    start.back() = ',';
    for (const RecordedConfig& recorded : configs) {
      text += start;
      text += csv_line({recorded.template_name, recorded.config, name_of(recorded.outcome), time_text(recorded.time_us),
                        time_text(recorded.estimate_us), recorded.cubin});
    }
  }
  return text;
}

std::vector<Recording> parse_recordings(std::string bytes) {
  if (is_gzip(bytes)) bytes = gunzip(bytes, kMaxRecordingBytes);
  std::vector<Recording> recordings;
  if (trim(bytes).starts_with('{')) {
    recordings.push_back(parse_kernel_tuner_cache(std::move(bytes)));
  } else {
    recordings = in_context("as the CSV of `warptune export --measurements`", [&] { return parse_csv(bytes); });
  }
  if (recordings.empty() || recordings[0].configs.empty()) reject("it holds no measurements");
  for (Recording& recording : recordings) keep_latest(recording.configs);
  return recordings;
}

std::vector<Recording> read_recordings(const fs::path& path) {
  std::string bytes = read_file(path, kMaxRecordingBytes);
  return in_context(path.string(), [&] { return parse_recordings(std::move(bytes)); });
}

}  // namespace wt
