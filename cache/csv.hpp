#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace wt {

struct CsvRow {
  std::size_t number = 0;  // as a spreadsheet shows it
  std::vector<std::string> cells;
};

struct CsvTable {
  std::vector<std::string> columns;  // in lower case, with underscores for spaces
  std::vector<CsvRow> rows;          // each with a cell for every column
  char separator = ',';
};

// Reads CSV as spreadsheets save it: with commas, semicolons, tabs or bars, blank rows, and a title above the header.
// The header is the first row that names all of `required`.
CsvTable read_csv(std::string_view text, const std::vector<std::string>& required);
// The same, where any one of several lists of columns makes a header.
CsvTable read_csv_with_any(std::string_view text, const std::vector<std::vector<std::string>>& headers);

// Reads 8192 also as "8,192", "8.192", "8 192", "8192.0" or "8.192e3". Throws where the cell could mean two numbers.
std::int64_t whole_number(std::string_view cell, char separator);

// A cell that a spreadsheet would run as a formula gets an apostrophe in front, which read_csv removes.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace wt
