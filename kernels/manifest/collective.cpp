#include "base/text.hpp"
#include "kernels/group_options.hpp"
#include "kernels/manifest/sections.hpp"

namespace wt {
namespace {

constexpr std::int64_t kMaxNcclVersion = 999999;

void add_option(const ManifestNode& node, Option option, Operation& operation, Scope& scope) {
  option.default_value = Formula(option.choices[0].value);
  node.declare_constant(scope, option.name, Formula::of_slot(slot::option(operation.options.size())));
  operation.options.push_back(std::move(option));
}

std::vector<Choice> named_choices(const ManifestNode& node, std::span<const char* const> names, Scope& scope) {
  std::vector<Choice> choices;
  for (const char* name : names) {
    node.declare_choice(scope, name);
    choices.push_back({name, scope.at(name)(Values())});
  }
  return choices;
}

}  // namespace

void declare_group(const ManifestNode& node, Operation& operation, Scope& scope) {
  if (operation.options.size() + kGroupOptions > kMaxOptions)
    node.complain(fmt::format("a collective operation may have {} options at most", kMaxOptions - kGroupOptions));
  if (operation.dimensions.size() >= kMaxDimensions)
    node.complain(fmt::format("a collective operation may have {} dimensions at most", kMaxDimensions - 1));
  node.declare(scope, "nccl_version", Formula::of_slot(slot::dimension(operation.dimensions.size())));
  operation.dimensions.push_back({"nccl_version", 0, kMaxNcclVersion, LookupRole::kNearest, Formula(0)});
  Option ranks{.name = "ranks"};
  for (std::int64_t count = 1; count <= std::int64_t{kMaxPeers}; ++count)
    ranks.choices.push_back({std::to_string(count), count});
  add_option(node, ranks, operation, scope);
  add_option(node, {"topology", named_choices(node, kTopologyNames, scope)}, operation, scope);
  add_option(node, {"nccl", named_choices(node, kNcclSupportNames, scope)}, operation, scope);
  // Ranks wait for each other, so on one GPU they must all be resident at once.
  scope.at("gpu.sms") = parse_formula("topology == shared_gpu ? max(gpu.sms / ranks, 1) : gpu.sms", scope);
}

Collective read_collective(const ManifestNode& node, Scope& scope, std::vector<Definition>& definitions) {
  node.allow_only({"bytes", "uses_nccl", "routes", "baseline", "then"});
  Collective collective{.bytes = node["bytes"].placed_formula(scope), .uses_nccl = node["uses_nccl"].formula(scope, 0)};
  if (!collective.bytes.reads_only(option_slots() | dimension_slots()))
    node["bytes"].complain("bytes may depend only on dimensions and options");
  if (!collective.uses_nccl.reads_only(option_slots()))
    node["uses_nccl"].complain("uses_nccl may depend only on options");
  for (const ManifestNode& route : node["routes"].entries(16)) {
    definitions.push_back({route.name(), Formula(std::ssize(collective.routes))});
    route.declare_constant(scope, route.name(), definitions.back().formula);
    for (const Constraint& requirement :
         collective.routes.emplace_back(Route{route.name(), route.constraints(scope)}).requirements) {
      if (!requirement.holds.reads_only(option_slots())) route.complain("a route may depend only on options");
    }
  }
  if (collective.routes.empty()) node.complain("a collective operation needs routes");
  if (node["baseline"]) {
    const auto baseline = index_of(collective.routes, node["baseline"].string());
    if (!baseline) node["baseline"].complain("baseline must be one of " + names_of(collective.routes));
    collective.baseline_route = *baseline;
  }
  return collective;
}

// Its default is the first route that is open.
void add_route_parameter(const ManifestNode& node, const Collective& collective, Scope& scope, Template& result) {
  const Formula chosen = Formula::of_slot(slot::parameter(0));
  node.declare_constant(scope, "route", chosen);
  Parameter parameter{.name = "route"};
  for (std::int64_t i = std::ssize(collective.routes); i-- > 0;) {
    const Formula is_another = Formula::apply(Opcode::kNotEqual, std::array{chosen, Formula(i)});
    Formula is_open(1);
    for (const Constraint& requirement : collective.routes[i].requirements) {
      is_open = Formula::apply(Opcode::kAnd, std::array{is_open, requirement.holds});
      result.requirements.push_back(
          {Formula::apply(Opcode::kOr, std::array{is_another, requirement.holds}), requirement.complaint});
    }
    parameter.values.insert(parameter.values.begin(), i);
    parameter.default_value = Formula::apply(Opcode::kSelect, std::array{is_open, Formula(i), parameter.default_value});
  }
  result.parameters.push_back(std::move(parameter));
}

NcclStep read_nccl_step(const ManifestNode& node, Scope scope, std::size_t before) {
  node.allow_only({"nccl", "send", "receive", "count", "dtype"});
  static_cast<void>(node["nccl"].one_of({"reduce_scatter"}));
  scope.emplace("peers.bytes", Formula::of_slot(slot::kPeerBytes));
  scope.emplace("peers.ordinary", Formula::of_slot(slot::kOrdinaryBuffer));
  scope.emplace("peers.symmetric", Formula::of_slot(slot::kSymmetricBuffer));
  return {before, node["send"].placed_formula(scope), node["receive"].placed_formula(scope),
          node["count"].placed_formula(scope), node["dtype"].placed_formula(scope)};
}

}  // namespace wt
