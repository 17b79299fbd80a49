#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/csv.hpp"
#include "cache/json.hpp"
#include "tools/workload.hpp"

namespace wt {
namespace {

void print_csv(const std::vector<Shape>& shapes) {
  std::vector<std::string> columns{"op"};
  std::vector<Settings> rows;
  for (const Shape& shape : shapes) {
    Settings& row = rows.emplace_back(Settings{
        {"op", shape.operation->name}, {"calls", std::to_string(shape.calls)}, {"layers", join(shape.layers, " ")}});
    const std::string problem = problem_text(*shape.operation, shape.problem);
    for (const auto& [name, value] : parse_assignments(problem)) {
      if (std::ranges::find(columns, name) == columns.end()) columns.emplace_back(name);
      row[std::string(name)] = value;
    }
  }
  columns.emplace_back("calls");
  const bool has_layers = std::ranges::any_of(shapes, [](const Shape& shape) { return !shape.layers.empty(); });
  if (has_layers && std::ranges::count(columns, "layers") == 0) columns.emplace_back("layers");

  fmt::print("{}", csv_line(columns));
  for (Settings& row : rows) {
    std::vector<std::string> cells;
    std::ranges::transform(columns, std::back_inserter(cells), [&](const std::string& name) { return row[name]; });
    fmt::print("{}", csv_line(cells));
  }
}

void print_json(const std::vector<Shape>& shapes) {
  Json rows = Json::array();
  for (const Shape& shape : shapes) {
    rows.push_back({{"op", shape.operation->name},
                    {"problem", assignments_json(problem_text(*shape.operation, shape.problem))},
                    {"calls", shape.calls},
                    {"layers", shape.layers}});
  }
  fmt::print("{}", json_text(rows));
}

int shapes(const Invocation& invocation) {
  (invocation.has("json") ? print_json : print_csv)(read_shapes(invocation));
  return 0;
}

}  // namespace

Command shapes_command() {
  return {"shapes", kWorkloadUsage, "List a workload's problems as CSV", with_workload_flags({kJsonFlag}), shapes};
}

}  // namespace wt
