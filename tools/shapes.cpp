#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/json.hpp"
#include "cache/shapes_text.hpp"
#include "tools/workload.hpp"

namespace wt {
namespace {

void print_csv(const std::vector<Shape>& shapes) {
  std::vector<ShapeRow> rows;
  rows.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    rows.push_back(
        {shape.operation->name, problem_text(*shape.operation, shape.problem), shape.calls, join(shape.layers, " ")});
  }
  fmt::print("{}", shapes_csv(rows));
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
