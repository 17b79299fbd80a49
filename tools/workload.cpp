#include "tools/workload.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workloads/model.hpp"
#include "workloads/shape_file.hpp"

namespace wt {
namespace {

std::vector<Shape> listed_shapes(const Invocation& invocation) {
  if (invocation.words.empty()) reject("name an operation, or give --model or --shapes");
  if (invocation.has("ops")) reject("--ops needs --model or --shapes");
  if (invocation.has("dtype")) reject("--dtype needs --model or --shapes; after an operation, write dtype=VALUE");
  const OperationPtr operation = load_operation(invocation.operation_word());
  std::vector<Shape> shapes;
  std::set<Problem> seen;
  for (const Problem& problem : parse_problems(*operation, invocation.assignments())) {
    if (seen.insert(problem).second) shapes.push_back({operation, problem, 1});
  }
  return shapes;
}

// The NAME=VALUE words, with --dtype among them.
Settings read_options(const Invocation& invocation, const std::string& words) {
  Settings options;
  for (const auto& [name, value] : parse_assignments(words)) options[lower(name)] = value;
  if (const auto dtype = invocation.text("dtype"); dtype && !options.emplace("dtype", *dtype).second) {
    reject("dtype is given twice");
  }
  return options;
}

std::vector<std::int64_t> read_counts(const char* flag, std::string_view list) {
  constexpr std::size_t kMaxValues = 256;
  std::vector<std::int64_t> counts;
  for (const std::string_view word : split(list, ", ")) {
    const std::int64_t count = word.starts_with('0') ? 0 : parse_integer(word).value_or(0);
    if (count < 1 || count > ModelConfig::kMaxSize) {
      reject("--{} takes whole numbers from 1 to {} with commas between them, not {}", flag, ModelConfig::kMaxSize,
             quote(word));
    }
    if (std::ranges::count(counts, count) == 0) counts.push_back(count);
  }
  if (counts.empty() || counts.size() > kMaxValues) reject("--{} takes from 1 to {} values", flag, kMaxValues);
  return counts;
}

void choose_gate_up(Deployment& deployment, const std::string& list) {
  std::set<std::string> forms;
  for (const std::string_view form : split(list, ",")) forms.insert(lower(form));
  deployment.plain_gate_up = forms.erase("none") > 0;
  deployment.swiglu_gate_up = forms.erase("swiglu") > 0;
  if (!forms.empty() || !(deployment.plain_gate_up || deployment.swiglu_gate_up))
    reject("a model's activation is that of gate_up_proj, and must be none or swiglu, not {}", quote(list));
}

Workload empty_workload(const Invocation& invocation, const Settings& options, const OperationPtr& own = nullptr) {
  Workload workload(options, own);
  if (const auto list = invocation.text("ops")) workload.keep_only(split(*list, ", "));
  return workload;
}

Workload model_workload(const Invocation& invocation, const std::string& path) {
  Settings options = read_options(invocation, join(invocation.words, " "));
  Deployment deployment{
      {invocation.integer("tp", 1, kMaxRanks).value_or(1), invocation.integer("ep", 1, kMaxRanks).value_or(1)}};
  if (const auto list = invocation.text("m")) deployment.tokens = read_counts("m", *list);
  if (const auto list = invocation.text("seq")) deployment.lengths = read_counts("seq", *list);
  if (const auto list = options.extract("activation")) choose_gate_up(deployment, list.mapped());
  for (const char* flag : {"m", "seq"}) {
    if (options.contains(flag)) reject("give a model's {0} with --{0}", flag);
  }
  // Not every layer of a model takes its dtype.
  if (const auto dtype = options.extract("dtype")) deployment.dtype = dtype_name(dtype.mapped());
  if (!std::set<std::string>{"", "bf16", "fp16", "fp8"}.contains(deployment.dtype)) {
    reject("--dtype must be bf16, fp16 or fp8, not {}", quote(deployment.dtype));
  }
  Workload workload = empty_workload(invocation, options);
  const Model model = read_model(path);
  in_context(path, [&] { add_model(workload, model, deployment); });
  return workload;
}

Workload file_workload(const Invocation& invocation, const std::string& path) {
  const std::string first = invocation.words.empty() ? "" : invocation.words[0];
  const bool names_operation =
      !first.empty() && (first.find('=') == std::string::npos || first.find('/') != std::string::npos);
  Workload workload = empty_workload(
      invocation, read_options(invocation, names_operation ? invocation.assignments() : join(invocation.words, " ")),
      names_operation ? load_operation(first) : nullptr);
  const std::string text = read_file(path, kMaxShapeFileBytes);
  in_context(path, [&] { add_shape_file(workload, text); });
  return workload;
}

}  // namespace

std::vector<Flag> with_workload_flags(std::vector<Flag> flags) {
  flags.insert(flags.begin(),
               {{"model", "FILE", "a Hugging Face config.json, or its folder: one rank's work, as vLLM shards them"},
                {"tp", "N", "the model's tensor-parallel size (default: 1)"},
                {"ep", "N", "the model's expert-parallel size (default: 1)"},
                {"m", "N,N...", "the model's tokens in a step (default: 16 values from 1 to 512)"},
                {"seq", "N,N...", "the model's typical sequence lengths, for attention (default: 2048)"},
                {"shapes", "FILE", "CSV with columns m, n and k, a PyTorch TunableOp file, or a cuBLASLt log"},
                {"dtype", "TYPE", "bf16, fp16 or fp8, in place of the model's or the file's own"},
                {"ops", "OP,OP...", "only these operations of the model or the file"}});
  return flags;
}

std::vector<Shape> read_shapes(const Invocation& invocation) {
  const auto model = invocation.text("model");
  for (const char* flag : {"tp", "ep", "m", "seq"}) {
    if (!model && invocation.has(flag)) reject("--{} needs --model", flag);
  }
  const auto file = invocation.text("shapes");
  if (model && file) reject("give --model or --shapes, not both");
  if (!model && !file) return listed_shapes(invocation);
  const Workload workload = model ? model_workload(invocation, *model) : file_workload(invocation, *file);
  workload.check_overrides();
  for (const std::string& line : workload.report()) fmt::print(stderr, "{}.\n", line);
  if (workload.shapes().empty()) reject("{} has no shape that an operation covers", model ? *model : *file);
  return workload.shapes();
}

std::vector<Task> read_workload(const Invocation& invocation, const Shard& shard) {
  std::vector<Shape> shapes = read_shapes(invocation);
  if (const std::size_t all = shapes.size(); shard.count > 1) {
    shapes = shapes_of_shard(std::move(shapes), shard);
    fmt::print(stderr, "Shard {}/{} has {} of the {} problems.\n", shard.index, shard.count, shapes.size(), all);
  }
  std::vector<Task> tasks;
  tasks.reserve(shapes.size());
  for (const Shape& shape : shapes) tasks.push_back({shape.operation, shape.problem, shape.calls});
  return tasks;
}

}  // namespace wt
