#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/formula.hpp"
#include "kernels/sources.hpp"

// An operation as its manifest describes it. docs/operations.md gives the meaning of each field.
namespace wt {

struct Constraint {
  Formula holds;
  std::string complaint;
  bool is_tensor_map_rule = false;
};

enum class LookupRole { kExact, kNearest, kIgnored };

struct Dimension {
  std::string name;
  std::int64_t example = 0;
  std::int64_t max = 0;
  LookupRole lookup = LookupRole::kExact;
  std::optional<Formula> default_value;  // in place of the example
};

struct Choice {
  std::string name;
  std::int64_t value = 0;
};

struct Option {
  std::string name;
  std::vector<Choice> choices;
  Formula default_value;
};

enum class Access { kIn, kOut, kInOut };

// How the tuner fills an input: from the standard normal distribution, unless one of these is set.
struct Generator {
  std::optional<std::array<double, 2>> uniform;
  std::optional<Formula> indices_below;
};

struct Argument {
  std::string name;
  Formula dtype;
  std::vector<Formula> shape;  // empty for a scalar
  Formula present;
  Access access = Access::kIn;
  Formula written{1};  // where this is 0, an inout tensor is only read
  Generator generator;
  double example = 0;  // a scalar's value while tuning
  bool in_l2 = false;

  [[nodiscard]] bool is_scalar() const { return shape.empty(); }
  [[nodiscard]] Access access_for(const Values& values) const { return written(values) != 0 ? access : Access::kIn; }
};

struct Parameter {
  std::string name;
  std::vector<std::int64_t> values;
  Formula default_value;
  bool at_launch = false;  // passed as an argument, so that one cubin serves all its values
};

struct Definition {
  std::string name;
  Formula formula;
};

struct TensorMapSpec {
  std::string name;
  std::size_t argument = 0;
  std::vector<Formula> box;
  Formula swizzle;
  Formula l2_promotion;
  Formula present;           // its own `when`, and its tensor's
  bool is_optional = false;  // a call that breaks TMA's rules is told so, rather than kept from the template
};

using Extent3 = std::array<Formula, 3>;

struct Step {
  std::string kernel;
  Extent3 grid;
  Extent3 block;
  Extent3 cluster;
  Formula shared_bytes;
  Formula dependent_launch;
};

// NCCL's reduce-scatter, as a step. It sums `count` elements for each rank, and does nothing where that is 0.
struct NcclStep {
  std::size_t before;  // the place of the kernel step that follows it
  Formula send, receive, count, dtype;
};

enum class TemplateRole { kTuned, kReference, kInputs };

struct Template {
  std::string name;
  std::string source;
  std::string source_digest;
  std::vector<Parameter> parameters;
  std::vector<Definition> definitions;
  std::vector<Definition> passed;        // those of them that each launch works out for the kernel
  std::vector<Constraint> requirements;  // the manifest's, then its tensor maps', then the GPU's limits
  std::vector<Constraint> preferences;   // these only narrow the search
  std::vector<TensorMapSpec> tensor_maps;
  std::vector<Step> steps;
  std::vector<NcclStep> nccl_steps;
  Formula scratch_bytes;
  std::optional<Formula> estimate_ns;  // a rough time, from what the hardware can do
  bool is_general = false;             // nothing but the GPU's limits keeps it from a call
  TemplateRole role = TemplateRole::kTuned;
};

// A vendor library that the tuner times beside the winner.
struct Baseline {
  std::string library;
  std::map<std::string, std::size_t, std::less<>> tensors;
  Scope settings;
};

// One way for the ranks to exchange their data. Every template's first parameter chooses among them.
struct Route {
  std::string name;
  std::vector<Constraint> requirements;
};

// What makes an operation one that several ranks call together. Its last three options describe their group.
struct Collective {
  Formula bytes;  // that a call needs of the group's buffers
  Formula uses_nccl;
  std::vector<Route> routes;
  std::size_t baseline_route = 0;
};

struct Operation {
  std::string name;
  std::string description;
  SourceFiles files;
  std::string revision;  // a digest of the files

  std::vector<Dimension> dimensions;
  std::vector<Option> options;
  std::vector<Argument> arguments;
  std::vector<Constraint> requirements;
  Formula bytes;
  Formula flops;
  Formula flops_per_clock;
  std::optional<Baseline> baseline;
  std::optional<Collective> collective;

  Template reference;
  std::optional<Template> inputs;  // its kernels are in the reference's cubin
  std::vector<Template> templates;
};

using OperationPtr = std::shared_ptr<const Operation>;

// `location` is the manifest's place, for messages.
OperationPtr parse_operation(const std::string& name, const SourceFiles& files, const std::string& location = "");

// A built-in's name, or the path of a folder.
OperationPtr load_operation(std::string_view name_or_path);

}  // namespace wt
