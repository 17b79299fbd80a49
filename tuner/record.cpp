#include "tuner/record.hpp"

#include <algorithm>

#include "tuner/search_space.hpp"

namespace wt {
namespace {

// The letter keeps a spreadsheet from reading the digits as a number.
std::string revision_cell(const std::string& revision) { return "x" + revision; }

// Adds estimates and cubins, and puts the configs in the order of the tuner's own space.
void annotate(const Operation& operation, const ProblemKey& key, std::vector<RecordedConfig>& recorded) {
  std::multimap<Config, RecordedConfig> sorted;
  for (const RecordedConfig& one : recorded)
    sorted.emplace(parse_config(operation, one.template_name, one.config), one);
  std::vector<Config> configs;
  recorded.clear();
  for (auto& [config, one] : sorted) {
    configs.push_back(config);
    recorded.push_back(std::move(one));
  }
  const Values values = problem_values(operation, parse_problem(operation, key.problem), key.gpu);
  const SearchSpace space = describe_configs(operation, values, configs);
  for (std::size_t i = 0; i < recorded.size(); ++i) {
    recorded[i].estimate_us = space.prior.empty() ? 0 : space.prior[i];
    recorded[i].cubin = std::to_string(space.groups[i]);
  }
}

}  // namespace

std::vector<Recording> record_problem(const Cache& cache, const ProblemKey& key) {
  std::vector<Recording> recordings;
  for (const Measurement& measured : cache.measurements(key)) {
    const std::string revision = revision_cell(measured.revision);
    auto recording = std::ranges::find(recordings, revision, &Recording::revision);
    if (recording == recordings.end())
      recording = recordings.insert(recording, {key.gpu.name, key.op, key.problem, revision});
    recording->configs.push_back(
        {measured.template_name, measured.config, measured.verdict.outcome, measured.verdict.time_us});
  }
  // The cache keeps the source of the current revision only.
  const OperationPtr operation = cache.operation(key.op);
  for (Recording& recording : recordings) {
    if (operation && recording.revision == revision_cell(operation->revision))
      annotate(*operation, key, recording.configs);
  }
  return recordings;
}

}  // namespace wt
