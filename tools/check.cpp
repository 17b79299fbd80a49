#include <set>

#include "base/error.hpp"
#include "cache/json.hpp"
#include "kernels/launch_plan.hpp"
#include "tools/command.hpp"
#include "tools/text_table.hpp"
#include "tuner/compiler_pool.hpp"

namespace wt {
namespace {

// Each template's default, and its first and last config. With `all`, every config.
std::vector<Config> configs_to_compile(const Operation& operation, Values values, const std::vector<Config>& space,
                                       bool all) {
  if (all) return space;
  std::vector<Config> chosen;
  for (std::uint32_t i = 0; i < operation.templates.size(); ++i) {
    if (const auto config = default_config(operation, i, values)) chosen.push_back(*config);
    const auto own = std::ranges::equal_range(space, i, {}, &Config::template_index);
    if (!own.empty()) chosen.insert(chosen.end(), {own.front(), own.back()});
  }
  return chosen;
}

// Compiles each distinct kernel once, with a last file that asserts the signatures of its template's entry points.
class Builder {
 public:
  Builder(const Operation& operation, int jobs) : operation_(operation), files_(operation.files), pool_(jobs) {
    add_wrapper(operation.reference);
    for (const Template& kernel : operation.templates) add_wrapper(kernel);
  }

  void start(const Template& kernel, const Values& values, const std::string& title) {
    CompileJob job = in_context(title, [&] {
      static_cast<void>(LaunchPlan(operation_, kernel, values).scratch_bytes(values));
      if (kernel.estimate_ns) (*kernel.estimate_ns)(values);
      return compile_job(operation_, kernel, values);
    });
    job.source = wrapper_of(kernel);
    job.files = &files_;
    if (keys_.insert(job.key + job.source).second) builds_.push_back({title, &kernel, pool_.submit(std::move(job))});
  }

  [[nodiscard]] std::size_t count() const { return builds_.size(); }

  // Waits for all, and returns what slows them.
  [[nodiscard]] std::vector<std::string> finish() const {
    std::vector<std::string> warnings;
    for (const Build& build : builds_) {
      for (const std::string& warning : performance_warnings(cubin_of(build)))
        warnings.push_back(build.title + ": " + warning);
    }
    return warnings;
  }

 private:
  struct Build {
    std::string title;
    const Template* kernel;
    CubinFuture cubin;
  };

  static std::string wrapper_of(const Template& kernel) {
    return fmt::format("{}.{}", kernel.name, kernel.role == TemplateRole::kReference ? "reference_check" : "check");
  }

  // The templates whose kernels are in this one's cubin.
  [[nodiscard]] std::vector<const Template*> parts_of(const Template& kernel) const {
    if (kernel.role == TemplateRole::kReference && operation_.inputs) return {&kernel, &*operation_.inputs};
    return {&kernel};
  }

  void add_wrapper(const Template& kernel) {
    std::string& text = files_[wrapper_of(kernel)];
    text = fmt::format("#include \"{}\"\n", kernel.source) +
           "template <class, class> constexpr bool __takes = false;\n"
           "template <class T> constexpr bool __takes<void(T), T> = true;\n";
    // An error in these lines starts with the entry point's name, in place of a file's.
    for (const Template* part : parts_of(kernel)) {
      for (const Step& step : part->steps) {
        text += fmt::format("#line 1 \"{0}()\"\nstatic_assert(__takes<decltype({0}), {1}>);\n", step.kernel,
                            argument_struct(*part));
      }
    }
  }

  [[noreturn]] static void reject_entry(const Template& kernel, const Step& step) {
    reject("{} has no extern \"C\" __global__ void {}(const {})", kernel.source, step.kernel, argument_struct(kernel));
  }

  [[nodiscard]] const Cubin& cubin_of(const Build& build) const {
    try {
      static_cast<void>(build.cubin.get());
    } catch (const Error& error) {
      for (const Template* part : parts_of(*build.kernel)) {
        for (const Step& step : part->steps) {
          if (std::string_view(error.what()).starts_with(step.kernel + "()")) reject_entry(*part, step);
        }
      }
      fail(error.kind(), "{}: {}", build.title, error.what());
    }
    const Cubin& cubin = build.cubin.get();
    for (const Template* part : parts_of(*build.kernel)) {
      if (const Step* step = step_without_kernel(*part, cubin)) reject_entry(*part, *step);
    }
    return cubin;
  }

  const Operation& operation_;
  SourceFiles files_;
  std::set<std::string> keys_;
  std::vector<Build> builds_;
  CompilerPool pool_;
};

// What `tune` would otherwise find out only on a GPU, or after it has measured.
void check_reference_and_costs(const Operation& operation, const Values& values) {
  for (const Constraint& requirement : operation.reference.requirements) {
    if (requirement.holds(values) == 0) reject("the reference cannot take this problem: {}", requirement.complaint);
  }
  if (operation.inputs) {
    for (const Constraint& requirement : operation.inputs->requirements) {
      if (requirement.holds(values) == 0) reject("the inputs cannot be made: {}", requirement.complaint);
    }
  }
  for (const Formula* cost : {&operation.bytes, &operation.flops, &operation.flops_per_clock}) (*cost)(values);
}

int check(const Invocation& invocation) {
  const OperationPtr loaded = load_operation(invocation.operation_word());
  const Operation& operation = *loaded;
  const std::vector<Problem> problems = parse_problems(operation, invocation.assignments(), Missing::kIsExample);
  const Gpu gpu = choose_gpu(
      invocation, invocation.has("gpu") ? std::vector<Gpu>() : std::vector{find_profile("h100").value_or(Gpu())});

  Builder builder(operation, invocation.jobs());
  TextTable text({"problem", "template", "configs"});
  Json report{{"gpu", gpu.name}, {"spaces", Json::array()}, {"warnings", Json::array()}};
  for (const Problem& problem : problems) {
    check_problem(operation, problem, gpu);
    const Values values = problem_values(operation, problem, gpu);
    const std::vector<Config> space = enumerate_configs(operation, values);
    check_reference_and_costs(operation, values);
    builder.start(operation.reference, values, "reference");
    for (const Config& config : configs_to_compile(operation, values, space, invocation.has("all"))) {
      const Template& kernel = template_of(operation, config);
      builder.start(kernel, with_parameters(config, values), title_of(operation, config));
    }
    for (std::uint32_t i = 0; i < operation.templates.size(); ++i) {
      const auto count = std::ranges::count(space, i, &Config::template_index);
      text.add({title_of(operation, problem), operation.templates[i].name, std::to_string(count)});
      report["spaces"].push_back({{"problem", assignments_json(problem_text(operation, problem))},
                                  {"template", operation.templates[i].name},
                                  {"configs", count}});
    }
  }
  report["warnings"] = builder.finish();
  report["compiled"] = builder.count();
  if (invocation.has("json")) {
    fmt::print("{}", json_text(report));
    return 0;
  }
  text.print();
  for (const Json& warning : report["warnings"]) fmt::print("slow: {}\n", warning.get<std::string>());
  fmt::print("Compiled {} kernels for {} (sm_{}).\n", builder.count(), gpu.name, gpu.arch);
  return 0;
}

}  // namespace

Command check_command() {
  return {"check",
          "OP [NAME=VALUE[,VALUE...]...]",
          "Validate an operation, count its configs and compile a sample of them; needs no GPU",
          {{"gpu", "NAME", "the GPU to compile for (default: the local one, or h100)"},
           {"all", nullptr, "compile every config"},
           kJobsFlag,
           kJsonFlag},
          check};
}

}  // namespace wt
