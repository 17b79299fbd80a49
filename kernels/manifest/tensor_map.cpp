#include <algorithm>

#include "base/text.hpp"
#include "kernels/manifest/sections.hpp"

namespace wt {
namespace {

// TMA's rules become requirements, so that a call which breaks them goes to another template.
void require_tma_rules(const TensorMapSpec& map, const Argument& tensor, const Scope& scope, Template& result) {
  const Formula absent = Formula::apply(Opcode::kNot, std::array{map.present});
  const auto require = [&](const std::string& formula, std::string_view complaint) {
    result.requirements.push_back({Formula::apply(Opcode::kOr, std::array{absent, parse_formula(formula, scope)}),
                                   fmt::format("{} {}", tensor.name, complaint), true});
  };
  const std::size_t last = tensor.shape.size() - 1;
  std::string offsets = tensor.name + ".address";
  for (std::size_t axis = 0; axis <= last; ++axis) {
    require(fmt::format("{}.extent{} > 0", tensor.name, axis), "must not be empty");
    require(fmt::format("{}.extent{} <= 1 << 32", tensor.name, axis), "must have axes of at most 4294967296 elements");
    if (axis == last) continue;
    require(fmt::format("{0}.stride{1} >= {0}.extent{2} || {0}.extent{1} == 1", tensor.name, axis, last),
            "must not have rows that overlap");
    offsets += fmt::format(" | ({0}.extent{1} == 1 ? 0 : {0}.stride{1} * sizeof({0}.dtype))", tensor.name, axis);
  }
  require(fmt::format("!(({}) & 15)", offsets), "must have rows that start at multiples of 16 bytes");
}

void check_map_names(const ManifestNode& node, const Operation& operation, const Template& result) {
  for (const std::string& name : {node.name(), node.name() + "_ok"}) {
    node.check_member(operation, name);
    const auto takes_it = [&](const TensorMapSpec& map) { return name == map.name || name == map.name + "_ok"; };
    if (index_of(result.parameters, name) || std::ranges::any_of(result.tensor_maps, takes_it))
      node.complain(fmt::format("the name {} is taken", name));
  }
}

}  // namespace

void read_tensor_map(const ManifestNode& node, const Operation& operation, const Scope& scope, Template& result) {
  node.allow_only({"tensor", "box", "swizzle", "l2_promotion", "when", "optional"});
  check_map_names(node, operation, result);
  TensorMapSpec map{.name = node.name(),
                    .argument = tensor_named(node["tensor"], operation),
                    .swizzle = node["swizzle"].formula(scope, 0),
                    .l2_promotion = node["l2_promotion"].formula(scope, 0),
                    .is_optional = node["optional"].flag()};
  const Argument& tensor = operation.arguments[map.argument];
  map.present = Formula::apply(Opcode::kAnd, std::array{tensor.present, node["when"].formula(scope, 1)});
  for (const ManifestNode& extent : node["box"].items(5)) map.box.push_back(extent.formula(scope));
  if (map.box.size() != tensor.shape.size()) node.complain("box needs one extent for each of the tensor's axes");
  if (((map.swizzle.slots() | map.l2_promotion.slots() | map.present.slots()) & ~kernel_slots()).any()) {
    node.complain("swizzle, l2_promotion and when may depend only on options, parameters and the GPU");
  }
  const SlotSet allowed = kernel_slots() | dimension_slots();
  if (!std::ranges::all_of(map.box, [&](const Formula& extent) { return extent.reads_only(allowed); })) {
    node.complain("box may depend only on options, parameters, dimensions and the GPU");
  }
  if (!map.is_optional) node.blamed_for([&] { require_tma_rules(map, tensor, scope, result); });
  result.tensor_maps.push_back(std::move(map));
}

}  // namespace wt
