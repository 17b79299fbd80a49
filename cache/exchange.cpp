#include "cache/exchange.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/csv.hpp"
#include "cache/json.hpp"
#include "kernels/record_fields.hpp"

namespace wt {

const SourceFiles& embedded_shipped();

namespace {

constexpr int kJsonVersion = 1;

// One winner as a CSV row holds it: the problem's fields stand beside the others.
using Fields = std::vector<std::pair<std::string, std::string>>;

std::string cell_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_object()) return value.is_null() ? "" : value.dump();
  std::vector<std::string> words;
  for (const auto& [name, field] : value.items()) words.push_back(name + "=" + cell_text(field));
  return join(words, " ");
}

Fields flatten(const Json& record) {
  if (!record.is_object()) reject("it is no object");
  Fields fields;
  for (const auto& [name, value] : record.items()) {
    if (name != "problem" || !value.is_object()) {
      fields.emplace_back(name, cell_text(value));
      continue;
    }
    for (const auto& [field, size] : value.items()) fields.emplace_back(field, cell_text(size));
  }
  return fields;
}

std::string field(const Fields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Fields::value_type::first);
  return found != fields.end() ? found->second : "";
}

Winner to_winner(const Fields& fields) {
  const auto required = [&](std::string_view name) {
    std::string text = field(fields, name);
    if (text.empty()) reject("{} is missing", name);
    return text;
  };
  const auto count = [&](std::string_view name) {
    const auto number = parse_integer(required(name));
    if (!number || *number < 1 || *number > 1 << 30)
      reject("{} must be a positive whole number, not {}", name, quote(required(name)));
    return static_cast<int>(*number);
  };
  const auto time = [&](std::string_view name) {
    std::string text = field(fields, name);
    std::ranges::replace(text, ',', '.');
    const auto number = text.empty() ? 0. : parse_real(text);
    if (!number || !std::isfinite(*number) || *number < 0)
      reject("{} must be a time, not {}", name, quote(field(fields, name)));
    return *number;
  };

  std::vector<std::string> problem;
  for (const auto& [name, value] : fields) {
    if (name.empty() || value.empty() || is_record_field(name)) continue;
    problem.push_back(fmt::format("{}={}", name, value));
    if (split(problem.back(), " \t\r\n").size() != 1)
      reject("{} is no dimension or option, or cannot be {}", quote(name), quote(value));
  }
  const std::string origin = field(fields, "origin");
  const std::string fingerprint = lower(field(fields, "fingerprint"));
  return {.gpu = {required("gpu"), count("gpu_arch"), count("gpu_sms"), count("gpu_shared_bytes"), count("gpu_gbs"),
                  count("gpu_mhz")},
          .op = required("op"),
          .problem = join(problem, " "),
          .is_fallback = lower(field(fields, "is_fallback")) == "true",
          .template_name = required("template"),
          .config = field(fields, "config"),
          .origin = origin.empty() ? Origin::kPredicted : parse_origin(lower(origin)),
          .time_us = time("time_us"),
          .default_us = time("default_us"),
          .baseline_us = time("baseline_us"),
          .fingerprint = fingerprint.empty() ? "" : fingerprint.substr(1),
          .library = field(fields, "library"),
          .library_us = time("library_us")};
}

// A spreadsheet may have written sizes as 8,192 or 8192.0.
Fields fields_of(const CsvTable& table, const CsvRow& row) {
  Fields fields;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const std::string& name = table.columns[i];
    std::string cell = row.cells[i];
    const bool is_count = name.starts_with("gpu_") || (!name.empty() && !is_record_field(name));
    if (is_count && !cell.empty() && cell[0] >= '0' && cell[0] <= '9') {
      cell = std::to_string(in_context(name, [&] { return whole_number(cell, table.separator); }));
    }
    fields.emplace_back(name, cell);
  }
  return fields;
}

std::vector<Winner> from_csv(std::string_view text) {
  const CsvTable table = read_csv(text, {"op", "template", "config", "gpu"});
  std::vector<Winner> winners;
  winners.reserve(table.rows.size());
  for (const CsvRow& row : table.rows) {
    winners.push_back(in_context(fmt::format("row {}", row.number), [&] { return to_winner(fields_of(table, row)); }));
  }
  return winners;
}

std::vector<Winner> from_json(std::string_view text) {
  const Json document = parse_json(text);
  if (!document.contains("warptune") || !document.contains("winners") || !document["winners"].is_array()) {
    reject("it is JSON, but no warptune export");
  }
  if (document["warptune"] != kJsonVersion) {
    reject("it has format {}, and this warptune reads format {}", quote(cell_text(document["warptune"])), kJsonVersion);
  }
  std::vector<Winner> winners;
  for (const Json& record : document["winners"]) {
    winners.push_back(
        in_context(fmt::format("winner {}", winners.size() + 1), [&] { return to_winner(flatten(record)); }));
  }
  return winners;
}

// Octal escapes, unlike hex ones, cannot run into the next letter.
std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    const bool is_plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != '?';
    literal += is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
  }
  return literal + "\"";
}

}  // namespace

std::string to_csv(const std::vector<Winner>& winners) {
  std::vector<std::string> columns;
  for (const auto& [name, value] : flatten(winner_json({}))) columns.push_back(name);
  std::vector<Fields> rows;
  for (const Winner& winner : winners) {
    rows.push_back(flatten(winner_json(winner)));
    for (const auto& [name, value] : rows.back()) {
      if (std::ranges::find(columns, name) == columns.end())
        columns.insert(std::ranges::find(columns, "template"), name);
    }
  }
  std::string text = csv_line(columns);
  for (const Fields& row : rows) {
    std::vector<std::string> cells;
    std::ranges::transform(columns, std::back_inserter(cells),
                           [&](const std::string& name) { return field(row, name); });
    text += csv_line(cells);
  }
  return text;
}

std::string to_json(const std::vector<Winner>& winners) {
  Json records = Json::array();
  for (const Winner& winner : winners) records.push_back(winner_json(winner));
  return json_text({{"warptune", kJsonVersion}, {"winners", std::move(records)}});
}

std::string to_header(const std::vector<Winner>& winners, std::string_view name) {
  std::string text = fmt::format(
      "// Written by `warptune export`. Open it with warptune::Table({0}).\n#pragma once\n\n#include "
      "<warptune/runtime.h>\n\n"
      "inline constexpr warptune_entry {0}[] = {{\n",
      name);
  for (const Winner& w : winners) {
    if (w.is_fallback) continue;
    text += fmt::format("    {{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}}},\n", c_string(w.op), c_string(w.problem),
                        c_string(w.template_name), c_string(w.config), c_string(name_of(w.origin)),
                        c_string(w.fingerprint), c_string(w.gpu.name), w.gpu.arch, w.gpu.sms, c_string(w.library));
  }
  return text + "};\n";
}

std::vector<Winner> parse_winners(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string_view::npos && text[first] == '{' ? from_json(text) : from_csv(text);
}

const std::vector<Winner>& shipped_winners() {
  static const std::vector<Winner> winners = [] {
    std::vector<Winner> all;
    for (const auto& [path, text] : embedded_shipped()) std::ranges::move(from_csv(text), std::back_inserter(all));
    for (Winner& winner : all) {
      winner.origin = std::min(winner.origin, Origin::kShipped);
      winner.drop_library();
    }
    return all;
  }();
  return winners;
}

}  // namespace wt
