#include <algorithm>

#include "base/text.hpp"
#include "kernels/manifest/sections.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxValues = 1024;

std::vector<std::int64_t> read_values(const ManifestNode& node) {
  std::vector<std::int64_t> values;
  if (node.is_table() && node["range"]) {
    const auto bounds = node["range"].items(2);
    if (bounds.size() != 2 || node["values"]) node.complain("give either values, or range = [first, last]");
    const std::int64_t first = bounds[0].integer(-kMaxInt, kMaxInt);
    const std::int64_t last = bounds[1].integer(first, std::min<std::int64_t>(first + kMaxValues - 1, kMaxInt));
    for (std::int64_t value = first; value <= last; ++value) values.push_back(value);
    return values;
  }
  for (const ManifestNode& item : (node.is_table() ? node["values"] : node).items(kMaxValues)) {
    const std::int64_t value =
        item.is_boolean() ? static_cast<std::int64_t>(item.flag()) : item.integer(-kMaxInt, kMaxInt);
    if (std::ranges::find(values, value) != values.end())
      item.complain(fmt::format("{} lists {} twice", node.name(), value));
    values.push_back(value);
  }
  if (values.empty()) node.complain("a parameter needs values");
  return values;
}

void read_parameters(const ManifestNode& node, const Operation& operation, Scope& scope, Template& result) {
  const std::size_t added = result.parameters.size();
  const auto parameters = node["parameters"].entries(kMaxParameters - added);
  for (const ManifestNode& entry : parameters) {
    if (entry.is_table()) entry.allow_only({"values", "range", "default", "at_launch"});
    entry.check_member(operation, entry.name());
    entry.declare_constant(scope, entry.name(), Formula::of_slot(slot::parameter(result.parameters.size())));
    result.parameters.push_back(
        {entry.name(), read_values(entry), Formula(), entry.is_table() && entry["at_launch"].flag()});
  }
  // Definitions may use parameters, and defaults may use definitions.
  read_definitions(node["define"].entries(kMaxDefinitions), scope, result.definitions);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    Parameter& parameter = result.parameters[added + i];
    const std::int64_t first = parameter.values[0];
    parameter.default_value =
        parameters[i].is_table() ? parameters[i]["default"].placed_formula(scope, first) : Formula(first);
    const auto fixed = parameter.default_value.as_constant();
    if (fixed && std::ranges::count(parameter.values, *fixed) == 0)
      parameters[i].complain(fmt::format("the default of {} is none of its values", parameter.name));
    if (!parameter.default_value.reads_only(
            ~slots_between(slot::parameter(added + i), slot::parameter(kMaxParameters)))) {
      parameters[i].complain("a default may not depend on this parameter or on a later one");
    }
  }
}

void read_passed(const ManifestNode& node, const Operation& operation, Template& result) {
  for (const ManifestNode& item : node.items(kMaxParameters)) {
    const std::string name = item.string();
    const auto index = index_of(result.definitions, name);
    if (!index) item.complain("there is no definition " + quote(name));
    if (index_of(result.passed, name)) item.complain(fmt::format("pass lists {} twice", name));
    item.check_member(operation, name);
    result.passed.push_back(result.definitions[*index]);
    if (!result.passed.back().formula.reads_only(kernel_slots() | dimension_slots()))
      item.complain(fmt::format("{} reads a tensor, so it cannot be passed", name));
  }
}

Extent3 read_extent(const ManifestNode& node, const Scope& scope, bool required) {
  const auto items = node.items(3);
  if (required && items.empty()) node.complain(fmt::format("{} needs a list of one to three formulas", node.name()));
  Extent3 extent{Formula(1), Formula(1), Formula(1)};
  for (std::size_t i = 0; i < items.size(); ++i) extent[i] = items[i].placed_formula(scope);
  return extent;
}

Step read_step(const ManifestNode& node, const Scope& scope, const std::string& default_kernel) {
  Step step{node["kernel"] ? node["kernel"].string() : default_kernel,
            read_extent(node["grid"], scope, true),
            read_extent(node["block"], scope, true),
            read_extent(node["cluster"], scope, false),
            node["shared_bytes"].placed_formula(scope, 0),
            node["dependent_launch"].formula(scope, 0)};
  node.check_identifier(step.kernel);
  return step;
}

void add_gpu_limits(const Step& step, const ManifestNode& node, std::vector<Constraint>& requirements) {
  Scope scope{{"shared", step.shared_bytes},
              {"dependent", step.dependent_launch},
              {"arch", Formula::of_slot(slot::kArch)},
              {"most_shared", Formula::of_slot(slot::kSharedBytes)}};
  for (std::size_t i = 0; i < 3; ++i) {
    scope[fmt::format("grid{}", i)] = step.grid[i];
    scope[fmt::format("block{}", i)] = step.block[i];
    scope[fmt::format("cluster{}", i)] = step.cluster[i];
  }
  const auto require = [&](std::string_view formula, const char* complaint) {
    requirements.push_back({node.blamed_for([&] { return parse_formula(formula, scope); }),
                            fmt::format("{}: {}", node.line(), complaint)});
    requirements.back().holds.set_text(fmt::format("{}: the launch of {}", node.line(), step.kernel));
  };
  require("min(block0, min(block1, block2)) > 0 && block0 * block1 * block2 <= 1024 && block2 <= 64",
          "a block has 1 to 1024 threads");
  require("shared >= 0 && shared <= most_shared", "its shared memory must fit the GPU");
  require("min(cluster0, min(cluster1, cluster2)) > 0 && cluster0 * cluster1 * cluster2 <= (arch >= 90 ? 8 : 1)",
          "a cluster has at most 8 blocks, and needs sm_90");
  require("!dependent || arch >= 90", "dependent launch needs sm_90");
  require("!(grid0 >> 31 | (grid1 | grid2) >> 16)", "a grid has at most 2147483647 x 65535 x 65535 blocks");
  for (std::size_t i = 0; i < 3; ++i) {
    if (step.cluster[i].as_constant() != 1)
      require(fmt::format("grid{0} % max(cluster{0}, 1) == 0", i), "a grid holds whole clusters");
  }
}

void add_step(const ManifestNode& node, const Scope& scope, Template& result) {
  result.steps.push_back(read_step(node, scope, result.name));
  add_gpu_limits(result.steps.back(), node, result.requirements);
}

void read_steps(const ManifestNode& node, const Scope& scope, Template& result,
                const std::vector<ManifestNode>& further = {}) {
  const std::initializer_list<std::string_view> keys{"kernel",  "grid",         "block",
                                                     "cluster", "shared_bytes", "dependent_launch"};
  std::vector<ManifestNode> steps = node["steps"].items(16);
  for (const ManifestNode& step : steps) step.allow_only(keys);
  for (const std::string_view key : keys) {
    const ManifestNode beside = node[std::string(key)];
    if (beside && !steps.empty()) beside.complain(fmt::format("with steps, {} belongs inside each step", key));
  }
  if (steps.empty()) steps.push_back(node);
  for (const ManifestNode& step : steps) add_step(step, scope, result);
  for (const ManifestNode& step : further) {
    if (step["nccl"]) {
      result.nccl_steps.push_back(read_nccl_step(step, scope, result.steps.size()));
    } else {
      step.allow_only(keys);
      add_step(step, scope, result);
    }
  }
}

}  // namespace

Template read_template(const ManifestNode& node, const Operation& operation, Scope scope,
                       std::vector<Definition> definitions, const ManifestNode* collective) {
  node.check_identifier(node.name());
  node.allow_only({"source", "parameters", "define", "pass", "require", "prefer", "tensor_maps", "scratch_bytes",
                   "estimate_ns", "steps", "kernel", "grid", "block", "cluster", "shared_bytes", "dependent_launch"});
  Template result{.name = node.name(),
                  .source = node["source"] ? node["source"].string() : node.name() + ".cu",
                  .definitions = std::move(definitions)};
  if (!operation.files.contains(result.source)) node.complain("the folder has no file " + quote(result.source));
  result.source_digest = digest_of(reachable_sources(operation.files, result.source));

  if (collective != nullptr && operation.collective)
    add_route_parameter(*collective, *operation.collective, scope, result);
  read_parameters(node, operation, scope, result);
  read_passed(node["pass"], operation, result);
  std::ranges::move(node["require"].constraints(scope), std::back_inserter(result.requirements));
  result.preferences = node["prefer"].constraints(scope);
  if (node["estimate_ns"]) result.estimate_ns = node["estimate_ns"].placed_formula(scope);
  result.scratch_bytes = node["scratch_bytes"].placed_formula(scope, 0);
  for (const ManifestNode& map : node["tensor_maps"].entries(8)) read_tensor_map(map, operation, scope, result);
  result.is_general = result.scratch_bytes.as_constant() == 0 &&
                      std::ranges::all_of(result.requirements, [](const Constraint& requirement) {
                        return requirement.holds.reads_only(kernel_slots());
                      });

  read_steps(node, scope, result,
             collective != nullptr ? (*collective)["then"].items(16) : std::vector<ManifestNode>());
  return result;
}

Template read_inputs(const ManifestNode& node, const Template& reference, Scope scope) {
  node.allow_only({"scratch_bytes", "steps", "kernel", "grid", "block", "cluster", "shared_bytes"});
  for (const Definition& definition : reference.definitions) scope.emplace(definition.name, definition.formula);
  Template result{.name = node.name(),
                  .source = reference.source,
                  .scratch_bytes = node["scratch_bytes"].placed_formula(scope, 0),
                  .role = TemplateRole::kInputs};
  read_steps(node, scope, result);
  return result;
}

}  // namespace wt
