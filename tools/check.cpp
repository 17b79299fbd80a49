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

struct Build {
  std::string title;
  const Template* kernel;
  CubinFuture cubin;
};

std::vector<std::string> finish(const Build& build) {
  const Cubin& cubin = in_context(build.title, [&] { return std::cref(build.cubin.get()); });
  for (const Step& step : build.kernel->steps) {
    if (cubin.log.find("entry function '" + step.kernel + "'") == std::string::npos) {
      reject("{} has no extern \"C\" __global__ function {}", build.kernel->source, step.kernel);
    }
  }
  return performance_warnings(cubin);
}

int check(const Invocation& invocation) {
  const OperationPtr loaded = load_operation(invocation.operation_word());
  const Operation& operation = *loaded;
  const std::vector<Problem> problems = parse_problems(operation, invocation.assignments(), Missing::kIsExample);
  const Gpu gpu = choose_gpu(
      invocation, invocation.has("gpu") ? std::vector<Gpu>() : std::vector{find_profile("h100").value_or(Gpu())});

  CompilerPool pool(invocation.jobs());
  std::set<std::string> keys;
  std::vector<Build> builds;
  const auto build = [&](const Template& kernel, const Values& values, const std::string& title) {
    static_cast<void>(in_context(title, [&] { return LaunchPlan(operation, kernel, values).step_count(); }));
    CompileJob job = compile_job(operation, kernel, values);
    if (keys.insert(job.key).second) builds.push_back({title, &kernel, pool.submit(std::move(job))});
  };

  TextTable text({"problem", "template", "configs"});
  Json report{{"gpu", gpu.name}, {"spaces", Json::array()}, {"warnings", Json::array()}};
  for (const Problem& problem : problems) {
    check_problem(operation, problem, gpu);
    const Values values = problem_values(operation, problem, gpu);
    const std::vector<Config> space = enumerate_configs(operation, values);
    build(operation.reference, values, "reference");
    for (const Config& config : configs_to_compile(operation, values, space, invocation.has("all"))) {
      const Template& kernel = template_of(operation, config);
      build(kernel, with_parameters(config, values), kernel.name + " " + config_text(operation, config));
    }
    for (std::uint32_t i = 0; i < operation.templates.size(); ++i) {
      const auto count = std::ranges::count(space, i, &Config::template_index);
      text.add(
          {operation.name + " " + brief_text(operation, problem), operation.templates[i].name, std::to_string(count)});
      report["spaces"].push_back({{"problem", assignments_json(problem_text(operation, problem))},
                                  {"template", operation.templates[i].name},
                                  {"configs", count}});
    }
  }
  for (const Build& one : builds) {
    for (const std::string& warning : finish(one)) report["warnings"].push_back(one.title + ": " + warning);
  }

  report["compiled"] = builds.size();
  if (invocation.has("json")) {
    fmt::print("{}", json_text(report));
    return 0;
  }
  text.print();
  for (const Json& warning : report["warnings"]) fmt::print("slow: {}\n", warning.get<std::string>());
  fmt::print("Compiled {} kernels for {} (sm_{}).\n", builds.size(), gpu.name, gpu.arch);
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
