#include "cache/csv.hpp"

#include <csv.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxColumns = 256;
constexpr std::size_t kMaxRows = 1'000'000;
constexpr std::size_t kMaxCells = 32'000'000;  // counting the empty ones that pad short rows
constexpr std::size_t kHeaderSearchBytes = 64 << 10;
constexpr std::string_view kDigits = "0123456789";

bool needs_apostrophe(std::string_view cell) {
  return !cell.empty() && std::string_view("=+-@\t\r'").find(cell[0]) != std::string_view::npos;
}

// Collects the rows that are not blank. libcsv calls back through C, so nothing here may throw.
struct Collector {
  std::vector<CsvRow> rows;
  CsvRow row{1, {}};
  int last_ending = 0;
  bool too_large = false;
  std::size_t widest = 0;

  static void on_cell(void* bytes, std::size_t size, void* self) {
    auto& collector = *static_cast<Collector*>(self);
    std::string_view cell = size > 0 ? trim({static_cast<const char*>(bytes), size}) : "";
    if (cell.starts_with('\'') && needs_apostrophe(cell.substr(1))) cell.remove_prefix(1);
    collector.too_large |= collector.row.cells.size() == kMaxColumns || collector.rows.size() > kMaxRows ||
                           collector.rows.size() * collector.widest > kMaxCells;
    if (!collector.too_large) collector.row.cells.emplace_back(cell);
  }

  static void on_row_end(int ending, void* self) {
    auto& [rows, row, last_ending, too_large, widest] = *static_cast<Collector*>(self);
    const bool completes_crlf = ending == '\n' && last_ending == '\r' && row.cells.empty();
    last_ending = ending;
    if (completes_crlf) return;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    widest = std::max(widest, row.cells.size());
    if (!row.cells.empty()) rows.push_back(row);
    row = {row.number + 1, {}};
  }
};

Collector collect(std::string_view text, char separator) {
  Collector collector;
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, separator);
  csv_set_space_func(&parser, [](unsigned char letter) { return static_cast<int>(letter == ' '); });
  csv_parse(&parser, text.data(), text.size(), Collector::on_cell, Collector::on_row_end, &collector);
  csv_fini(&parser, Collector::on_cell, Collector::on_row_end, &collector);
  csv_free(&parser);
  return collector;
}

std::vector<std::string> column_names(const CsvRow& row) {
  std::vector<std::string> cells;
  std::ranges::transform(row.cells, std::back_inserter(cells), lower);
  for (std::string& cell : cells) std::ranges::replace(cell, ' ', '_');
  return cells;
}

bool names_all(const CsvRow& row, const std::vector<std::string>& required) {
  const auto cells = column_names(row);
  return std::ranges::all_of(required,
                             [&](const std::string& name) { return std::ranges::find(cells, name) != cells.end(); });
}

[[noreturn]] void reject_header(const std::vector<std::string>& required) {
  reject("no header row names the columns {}", join(required, ", "));
}

CsvTable to_table(std::vector<CsvRow> rows, const std::vector<std::string>& required, char separator) {
  const auto header = std::ranges::find_if(rows, [&](const CsvRow& row) { return names_all(row, required); });
  if (header == rows.end()) reject_header(required);
  CsvTable table{column_names(*header), {}, separator};
  for (const std::string& name : table.columns) {
    if (!name.empty() && std::ranges::count(table.columns, name) > 1) reject("two columns are called {}", quote(name));
  }
  for (auto row = header + 1; row != rows.end(); ++row) {
    if (row->cells == header->cells) continue;  // files that were joined end to end
    if (row->cells.size() > table.columns.size()) {
      reject("row {} has {} cells, but the header has {}", row->number, row->cells.size(), table.columns.size());
    }
    row->cells.resize(table.columns.size());
    table.rows.push_back(std::move(*row));
  }
  return table;
}

// Digits in threes, with the same mark between all of them.
std::optional<std::int64_t> as_grouped(std::string_view cell) {
  const std::size_t lead = cell.find_first_not_of(kDigits);
  if (lead == 0 || lead > 3 || cell[0] == '0') return std::nullopt;
  const std::string_view mark = cell.substr(lead, cell.find_first_of(kDigits, lead) - lead);
  constexpr std::array<std::string_view, 8> kMarks{",", ".", " ", "'", "_", "\u00A0", "\u202F", "\u2019"};
  if (std::ranges::count(kMarks, mark) == 0) return std::nullopt;
  std::string digits(cell.substr(0, lead));
  for (cell.remove_prefix(lead); !cell.empty(); cell.remove_prefix(mark.size() + 3)) {
    if (!cell.starts_with(mark) || cell.size() < mark.size() + 3) return std::nullopt;
    digits += cell.substr(mark.size(), 3);
  }
  return parse_integer(digits);
}

// With nothing but zeros after a decimal mark.
std::optional<std::int64_t> as_decimal(std::string_view cell, std::string_view marks) {
  const std::size_t mark = std::min(cell.find_first_of(marks), cell.size());
  if (cell.find_first_not_of('0', mark + 1) != std::string_view::npos) return std::nullopt;
  const std::string_view whole = cell.substr(0, mark);
  const auto plain = parse_integer(whole);
  return plain ? plain : as_grouped(whole);
}

// As NumPy writes it, with every digit. A spreadsheet's 1.28E+05 has lost some.
std::optional<std::int64_t> as_scientific(std::string_view cell) {
  const std::size_t mark = cell.find_first_of("eE");
  const double number = parse_real(cell).value_or(-1);
  if (mark == std::string_view::npos || number < 0 || number >= 1e15 || number != std::floor(number))
    return std::nullopt;
  const auto whole = static_cast<std::int64_t>(number);
  const auto digits = std::ranges::count_if(cell.substr(0, mark), [](char letter) { return letter != '.'; });
  if (digits < std::ssize(std::to_string(whole))) reject("{} may have been rounded; write all its digits", quote(cell));
  return whole;
}

}  // namespace

CsvTable read_csv(std::string_view text, const std::vector<std::string>& required) {
  return read_csv_with_any(text, {required});
}

CsvTable read_csv_with_any(std::string_view text, const std::vector<std::vector<std::string>>& headers) {
  if (text.find('\0') != std::string_view::npos) reject("it is not UTF-8 text; save it as CSV UTF-8");
  text = without_byte_order_mark(text);
  for (const auto& required : headers) {
    for (const char separator : {',', ';', '\t', '|'}) {
      const auto first_rows = collect(text.substr(0, kHeaderSearchBytes), separator).rows;
      if (std::ranges::none_of(first_rows, [&](const CsvRow& row) { return names_all(row, required); })) continue;
      Collector all = collect(text, separator);
      if (all.too_large) reject("it has more than {} columns, {} rows or {} cells", kMaxColumns, kMaxRows, kMaxCells);
      return to_table(std::move(all.rows), required, separator);
    }
  }
  reject_header(headers[0]);
}

std::int64_t whole_number(std::string_view cell, char separator) {
  if (cell.starts_with('+')) cell.remove_prefix(1);
  if (const auto number = as_scientific(cell)) return *number;
  const auto grouped = as_grouped(cell);
  // Where commas separate cells, the decimal mark is a point.
  auto decimal = as_decimal(cell, ".");
  if (!decimal && separator != ',') decimal = as_decimal(cell, ",");
  if (grouped && decimal && grouped != decimal) {
    reject("{} may be {} or {}; write it with digits only", quote(cell), *decimal, *grouped);
  }
  const auto number = grouped ? grouped : decimal;
  if (!number || *number < 0) reject("{} is no whole number", quote(cell));
  return *number;
}

std::string csv_line(const std::vector<std::string>& cells) {
  const auto needs_quotes = [](char c) {
    return c <= ';' && (c == ',' || c == ';' || c == '"' || c == '\t' || c == '\r' || c == '\n');
  };
  std::size_t plain_bytes = 0;
  for (const std::string& cell : cells) plain_bytes += cell.size() + 1;
  std::string line;
  line.reserve(plain_bytes);
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    const char* apostrophe = needs_apostrophe(cell) ? "'" : "";
    if (std::ranges::none_of(cell, needs_quotes)) {
      line.append(apostrophe).append(cell);
      continue;
    }
    const std::string plain = apostrophe + cell;
    std::string quoted(2 * plain.size() + 2, '\0');
    line.append(quoted.data(), csv_write(quoted.data(), quoted.size(), plain.data(), plain.size()));
  }
  return line += '\n';
}

}  // namespace wt
