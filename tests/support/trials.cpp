#include "tests/support/trials.hpp"

#include <random>

#include "base/error.hpp"

namespace wt::test {
namespace {

// Draws from all that the template's requirements allow, and so also from what a search would pass over.
std::vector<Config> draw_configs(const Operation& operation, std::uint32_t template_index, Values call,
                                 std::size_t count, std::mt19937& random) {
  std::vector<Config> configs;
  if (const auto config = default_config(operation, template_index, call)) configs.push_back(*config);
  const auto& parameters = operation.templates[template_index].parameters;
  for (int attempt = 0; attempt < 2000 && configs.size() < count; ++attempt) {
    Config config{template_index};
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      config.parameters[i] = static_cast<int>(parameters[i].values[random() % parameters[i].values.size()]);
    }
    if (broken_requirement(operation, config, call) == nullptr) configs.push_back(config);
  }
  return configs;
}

}  // namespace

std::size_t check_trials(Rig& rig, const Operation& operation, const std::vector<Trial>& trials, std::size_t each,
                         const AfterTrial& after) {
  std::mt19937 random(1);
  std::vector<std::vector<Config>> configs(trials.size());
  std::vector<CompileJob> jobs;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const Values values = rig.values(operation, trials[i].problem);
    jobs.push_back(compile_job(operation, operation.reference, values));
    for (std::uint32_t t = 0; t < operation.templates.size(); ++t) {
      for (const Config& config : draw_configs(operation, t, values, each, random)) {
        configs[i].push_back(config);
        jobs.push_back(compile_job(operation, operation.templates[t], with_parameters(config, values)));
      }
    }
  }
  rig.compile_ahead(jobs);

  std::size_t checked = 0;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const auto bench = rig.bench(operation, trials[i].problem, trials[i].placement);
    const std::size_t before = checked;
    for (const Config& config : configs[i]) {
      Values call = bench->call(0);
      if (broken_requirement(operation, config, call) != nullptr) continue;
      INFO(trials[i].problem << ": " << template_of(operation, config).name << " " << config_text(operation, config));
      bench->reserve_scratch(template_of(operation, config).scratch_bytes(call));
      const Launcher launch = rig.launcher(operation, config, call);
      const std::string complaint = bench->verify(launch);
      CHECK_THAT(complaint, Catch::Equals(""));
      if (complaint.empty() && after) after(*bench, launch);
      ++checked;
    }
    CHECK(checked > before);
  }
  return checked;
}

}  // namespace wt::test
