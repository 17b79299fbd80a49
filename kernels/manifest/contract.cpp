#include <algorithm>

#include "base/dtype.hpp"
#include "base/text.hpp"
#include "kernels/manifest/sections.hpp"
#include "kernels/problem.hpp"
#include "kernels/record_fields.hpp"

namespace wt {
namespace {

constexpr std::int64_t kMaxSize = std::int64_t{1} << 40;

// Dimensions and options become columns in exports, where letter case does not count.
void check_column_name(const ManifestNode& node) {
  if (lower(node.name()) != node.name()) node.complain(quote(node.name()) + " must be in lower case");
  if (is_record_field(node.name())) node.complain(fmt::format("the name {} is reserved", node.name()));
}

Dimension read_dimension(const ManifestNode& node) {
  if (!node.is_table()) return {node.name(), node.integer(0, kMaxInt), kMaxInt};
  node.allow_only({"example", "default", "max", "lookup"});
  if (node["example"] && node["default"]) node.complain("give either example or default");
  const std::int64_t max = node["max"] ? node["max"].integer(0, kMaxSize) : kMaxInt;
  return {node.name(), node["default"] ? 0 : node["example"].integer(0, max), max,
          static_cast<LookupRole>(node["lookup"].one_of({"exact", "nearest", "ignored"}))};
}

void read_dimension_defaults(const ManifestNode& dimensions, Operation& operation, const Scope& scope) {
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
    const ManifestNode node = dimensions[operation.dimensions[i].name];
    if (!node.is_table() || !node["default"]) continue;
    const Formula& size = operation.dimensions[i].default_value.emplace(node["default"].placed_formula(scope));
    if (!size.reads_only(option_slots() | slots_between(slot::dimension(0), slot::dimension(i))))
      node["default"].complain("a default may depend only on options and earlier dimensions");
  }
}

Choice read_choice(const ManifestNode& node, Scope& scope) {
  if (node.is_boolean()) return {node.flag() ? "true" : "false", node.flag() ? 1 : 0};
  if (!node.is_string()) {
    const std::int64_t value = node.integer(0, kMaxInt);
    return {std::to_string(value), value};
  }
  const std::string name = node.string();
  if (!scope.contains(name)) node.declare_choice(scope, name);
  const auto value = scope.at(name).as_constant();
  if (!value) node.complain(fmt::format("the name {} is taken", name));
  return {name, *value};
}

Option read_option(const ManifestNode& node, Scope& scope) {
  Option option{.name = node.name()};
  if (node.is_table()) node.allow_only({"values", "default"});
  for (const ManifestNode& item : (node.is_table() ? node["values"] : node).items(64)) {
    const Choice choice = read_choice(item, scope);
    if (const auto same = std::ranges::find(option.choices, choice.value, &Choice::value); same != option.choices.end())
      item.complain(fmt::format("{} lists {} and {}, which are the same value", option.name, same->name, choice.name));
    option.choices.push_back(choice);
  }
  if (option.choices.empty()) node.complain("an option needs values");
  const std::int64_t first = option.choices[0].value;
  option.default_value = node.is_table() ? node["default"].formula(scope, first) : Formula(first);
  if (!option.default_value.reads_only(option_slots())) node.complain("a default may depend only on earlier options");
  const auto fixed = option.default_value.as_constant();
  if (fixed && std::ranges::count(option.choices, *fixed, &Choice::value) == 0)
    node.complain(fmt::format("the default of {} is none of its values", option.name));
  return option;
}

Generator read_generator(const ManifestNode& node, const Scope& scope) {
  Generator generator;
  if (node["uniform"] && node["indices_below"]) node.complain("give either uniform or indices_below");
  if (node["indices_below"]) generator.indices_below = node["indices_below"].placed_formula(scope);
  if (node["uniform"]) {
    const auto bounds = node["uniform"].items(2);
    if (bounds.size() != 2 || bounds[0].real() > bounds[1].real()) node.complain("uniform must be [low, high]");
    generator.uniform = {bounds[0].real(), bounds[1].real()};
  }
  return generator;
}

Argument read_argument(const ManifestNode& node, const Scope& scope) {
  Argument argument{
      .name = node.name(), .dtype = node["dtype"].formula(scope), .present = node["when"].formula(scope, 1)};
  if (!argument.dtype.reads_only(option_slots()) || !argument.present.reads_only(option_slots())) {
    node.complain("dtype and when may depend only on options");
  }
  if (!is_dtype(argument.dtype.as_constant().value_or(1)))
    node["dtype"].complain("dtype must be one of " + names_of(kDtypes));
  for (const ManifestNode& extent : node["shape"].items(kMaxRank)) {
    argument.shape.push_back(extent.formula(scope));
    if (!argument.shape.back().reads_only(option_slots() | dimension_slots())) {
      extent.complain("a shape may depend only on dimensions and options");
    }
  }
  if (argument.is_scalar()) {
    if (!node["example"]) node.complain(node.name() + " needs a shape, or an example if it is a scalar");
    node.allow_only({"dtype", "when", "example"});
    static_cast<void>(node["dtype"].one_of({"fp32", "fp64", "i32", "i64"}));
    argument.example = node["example"].real();
    node["example"].blamed_for([&] { return scalar_bits(dtype_of(argument, Values{}), argument.example); });
    return argument;
  }
  node.allow_only({"dtype", "shape", "when", "access", "written_when", "uniform", "indices_below", "in_l2"});
  argument.access = static_cast<Access>(node["access"].one_of({"in", "out", "inout"}));
  argument.written = node["written_when"].formula(scope, 1);
  if (node["written_when"] && (argument.access != Access::kInOut || !argument.written.reads_only(option_slots())))
    node["written_when"].complain("written_when is for an inout tensor, and may depend only on options");
  argument.in_l2 = node["in_l2"].flag();
  argument.generator = read_generator(node, scope);
  return argument;
}

void declare_tensor(const Argument& argument, std::size_t index, Scope& scope) {
  scope.emplace(argument.name + ".address", Formula::of_slot(slot::argument(index)));
  scope.emplace(argument.name + ".dtype", argument.dtype);
  for (std::size_t axis = 0; axis < argument.shape.size(); ++axis) {
    scope.emplace(fmt::format("{}.extent{}", argument.name, axis), argument.shape[axis]);
    scope.emplace(fmt::format("{}.stride{}", argument.name, axis),
                  axis + 1 < argument.shape.size() ? Formula::of_slot(slot::stride(index, axis)) : Formula(1));
  }
}

}  // namespace

void read_dimensions_and_options(const ManifestNode& root, Operation& operation, Scope& scope) {
  for (const ManifestNode& node : root["dimensions"].entries(kMaxDimensions)) {
    check_column_name(node);
    node.check_member(operation, node.name());
    node.declare(scope, node.name(), Formula::of_slot(slot::dimension(operation.dimensions.size())));
    operation.dimensions.push_back(read_dimension(node));
  }
  for (const ManifestNode& node : root["options"].entries(kMaxOptions)) {
    operation.options.push_back(read_option(node, scope));
    check_column_name(node);
    node.declare_constant(scope, node.name(), Formula::of_slot(slot::option(operation.options.size() - 1)));
  }
  if (root["collective"]) declare_group(root["collective"], operation, scope);
  read_dimension_defaults(root["dimensions"], operation, scope);
}

void read_arguments(const ManifestNode& root, Operation& operation, Scope& scope) {
  for (const ManifestNode& node : root["arguments"].entries(kMaxArguments)) {
    node.check_member(operation, node.name());
    operation.arguments.push_back(read_argument(node, scope));
    if (!operation.arguments.back().is_scalar())
      declare_tensor(operation.arguments.back(), operation.arguments.size() - 1, scope);
  }
  for (const Argument& argument : operation.arguments) {
    for (const char* section : {"dimensions", "arguments"}) {
      const ManifestNode clash = root[section]["expected_" + argument.name];
      if (clash && argument.access != Access::kIn)
        clash.complain(fmt::format("the name {} is taken by the reference", clash.name()));
    }
  }
  if (std::ranges::all_of(operation.arguments,
                          [](const Argument& argument) { return argument.access == Access::kIn; })) {
    root["arguments"].complain("no argument has access = \"out\" or \"inout\"");
  }
}

std::size_t tensor_named(const ManifestNode& node, const Operation& operation) {
  const auto index = index_of(operation.arguments, node.string());
  if (!index || operation.arguments[*index].is_scalar()) node.complain("no tensor is called " + quote(node.string()));
  return *index;
}

}  // namespace wt
