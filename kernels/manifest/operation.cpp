// Reads the sections in the order in which they may use each other.
#include <algorithm>

#include "base/dtype.hpp"
#include "kernels/group_options.hpp"
#include "kernels/manifest/sections.hpp"

namespace wt {
namespace {

constexpr std::int64_t kFp32FlopsPerClock = 256;

Scope builtin_scope() {
  Scope scope{{"false", Formula(0)},
              {"true", Formula(1)},
              {"gpu.arch", Formula::of_slot(slot::kArch)},
              {"gpu.sms", Formula::of_slot(slot::kSms)},
              {"gpu.shared_bytes", Formula::of_slot(slot::kSharedBytes)}};
  for (const DtypeInfo& dtype : kDtypes) scope.emplace(dtype.name, Formula(static_cast<std::int64_t>(dtype.dtype)));
  return scope;
}

Baseline read_baseline(const ManifestNode& node, const Operation& operation, const Scope& scope) {
  node.allow_only({"library", "tensors", "settings"});
  Baseline baseline{.library = node["library"].string()};
  static_cast<void>(node["library"].one_of({"cuBLASLt"}));
  node["tensors"].allow_only({"a", "b", "c", "d", "a_scale", "b_scale", "bias"});
  if (node["settings"]) {
    node["settings"].allow_only(
        {"applies", "competes", "transpose_b", "fast_accumulate", "row_scales", "relu", "gelu_tanh"});
  }
  for (const ManifestNode& role : node["tensors"].entries(kMaxArguments)) {
    baseline.tensors.emplace(role.name(), tensor_named(role, operation));
  }
  for (const ManifestNode& setting : node["settings"].entries(16))
    baseline.settings.emplace(setting.name(), setting.formula(scope));
  return baseline;
}

// Leaves out headers that no kernel includes, so that an edit to one of them is no new revision.
SourceFiles used_files(const Operation& operation, const std::vector<Manifest>& manifests) {
  SourceFiles used = reachable_sources(operation.files, operation.reference.source);
  for (const Manifest& manifest : manifests) used.insert(*operation.files.find(manifest.file));
  for (const Template& kernel : operation.templates) used.merge(reachable_sources(operation.files, kernel.source));
  if (operation.collective) used.merge(reachable_sources(operation.files, kPeersHeader));
  return used;
}

}  // namespace

OperationPtr parse_operation(const std::string& name, const SourceFiles& files, const std::string& location) {
  const std::vector<Manifest> manifests = parse_manifests(files, location.empty() ? name : location);
  const ManifestNode root(manifests);
  root.allow_only({"extends", "description", "bytes", "flops", "flops_per_clock", "require", "dimensions", "options",
                   "arguments", "define", "inputs", "reference", "baseline", "collective", "templates"});

  Operation operation{
      .name = name, .description = root["description"] ? root["description"].string() : "", .files = files};
  Scope scope = builtin_scope();
  read_dimensions_and_options(root, operation, scope);
  // Arguments may use definitions, and other definitions may use the arguments.
  std::vector<ManifestNode> early = root["define"].entries(kMaxDefinitions);
  const std::vector<ManifestNode> late = take_tensor_readers(early, scope);
  std::vector<Definition> definitions;
  read_definitions(early, scope, definitions);
  read_arguments(root, operation, scope);
  read_definitions(late, scope, definitions);
  operation.requirements = root["require"].constraints(scope);
  operation.bytes = root["bytes"].placed_formula(scope, 0);
  operation.flops = root["flops"].placed_formula(scope, 0);
  operation.flops_per_clock = root["flops_per_clock"].placed_formula(scope, kFp32FlopsPerClock);
  const ManifestNode collective = root["collective"];
  if (collective) operation.collective = read_collective(collective, scope, definitions);
  if (root["baseline"]) operation.baseline = read_baseline(root["baseline"], operation, scope);

  for (const char* key : {"parameters", "prefer", "estimate_ns"}) {
    const ManifestNode node = root["reference"][key];
    if (node) node.complain(fmt::format("the reference is not tuned, so it takes no {}", key));
  }
  operation.reference = read_template(root["reference"], operation, scope, definitions);
  operation.reference.role = TemplateRole::kReference;
  if (root["inputs"]) operation.inputs = read_inputs(root["inputs"], operation.reference, scope);
  for (const ManifestNode& node : root["templates"].entries(32)) {
    operation.templates.push_back(read_template(node, operation, scope, definitions, &collective));
  }
  if (operation.templates.empty()) root["templates"].complain("an operation needs a [templates.NAME] table");

  operation.files = used_files(operation, manifests);
  operation.revision = digest_of(operation.files);
  return std::make_shared<const Operation>(std::move(operation));
}

OperationPtr load_operation(std::string_view name_or_path) {
  const std::string text(name_or_path);
  std::error_code ignored;
  const bool is_folder = text.find('/') != std::string::npos || fs::exists(fs::path(text) / kManifestFile, ignored);
  if (!is_folder || is_builtin_operation(text)) return parse_operation(text, builtin_sources(text));
  const SourceFiles files = folder_sources(text);
  return parse_operation(fs::canonical(text).filename(), files, text);
}

}  // namespace wt
