#include "cache/shapes_text.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "cache/csv.hpp"

namespace wt {

std::string shapes_csv(const std::vector<ShapeRow>& rows) {
  std::vector<std::string> columns{"op"};
  std::vector<std::map<std::string, std::string>> records;
  for (const ShapeRow& row : rows) {
    auto& record = records.emplace_back();
    record = {{"op", row.op}, {"calls", std::to_string(row.calls)}, {"layers", row.layers}};
    for (const auto& [name, value] : parse_assignments(row.problem)) {
      if (std::ranges::find(columns, name) == columns.end()) columns.emplace_back(name);
      record[std::string(name)] = value;
    }
  }
  columns.emplace_back("calls");
  const bool has_layers = std::ranges::any_of(rows, [](const ShapeRow& row) { return !row.layers.empty(); });
  if (has_layers && std::ranges::count(columns, "layers") == 0) columns.emplace_back("layers");

  std::string text = csv_line(columns);
  for (auto& record : records) {
    std::vector<std::string> cells;
    std::ranges::transform(columns, std::back_inserter(cells), [&](const std::string& name) { return record[name]; });
    text += csv_line(cells);
  }
  return text;
}

}  // namespace wt
