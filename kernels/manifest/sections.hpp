#pragma once

#include <limits>

#include "kernels/manifest/node.hpp"

// Each of these reads a part of a manifest, and adds its names to the scope.
namespace wt {

inline constexpr std::size_t kMaxDefinitions = 128;
inline constexpr std::int64_t kMaxInt = std::numeric_limits<std::int32_t>::max();

void read_dimensions_and_options(const ManifestNode& root, Operation& operation, Scope& scope);
void read_arguments(const ManifestNode& root, Operation& operation, Scope& scope);
std::size_t tensor_named(const ManifestNode& node, const Operation& operation);

// Reads each after those that it uses.
void read_definitions(std::vector<ManifestNode> pending, Scope& scope, std::vector<Definition>& definitions);
// Moves out of `entries` the definitions that read a tensor which `scope` does not know yet.
std::vector<ManifestNode> take_tensor_readers(std::vector<ManifestNode>& entries, const Scope& scope);

// `collective` is the manifest's table of that name, if any, which adds a parameter and steps.
Template read_template(const ManifestNode& node, const Operation& operation, Scope scope,
                       std::vector<Definition> definitions, const ManifestNode* collective = nullptr);
void read_tensor_map(const ManifestNode& node, const Operation& operation, const Scope& scope, Template& result);
Template read_inputs(const ManifestNode& node, const Template& reference, Scope scope);

// The parts of a collective operation: the options that its group sets, its table, and each template's `route`.
void declare_group(const ManifestNode& node, Operation& operation, Scope& scope);
Collective read_collective(const ManifestNode& node, Scope& scope, std::vector<Definition>& definitions);
void add_route_parameter(const ManifestNode& node, const Collective& collective, Scope& scope, Template& result);
NcclStep read_nccl_step(const ManifestNode& node, Scope scope, std::size_t before);

}  // namespace wt
