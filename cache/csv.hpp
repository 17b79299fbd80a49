#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wt {

struct CsvRow {
  std::size_t number = 0;  // as a spreadsheet shows it
  std::vector<std::string> cells;
};

struct CsvTable {
  std::vector<std::string> columns;  // in lower case
  std::vector<CsvRow> rows;          // each with a cell for every column
};

// Reads CSV as spreadsheets save it: with commas, semicolons, tabs or bars, blank rows, and a title above the header.
// The header is the first row that names all of `required`.
CsvTable read_csv(std::string_view text, const std::vector<std::string>& required);

// A cell that a spreadsheet would run as a formula gets an apostrophe in front, which read_csv removes.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace wt
