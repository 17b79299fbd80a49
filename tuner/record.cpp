#include "tuner/record.hpp"

#include <algorithm>
#include <future>
#include <unordered_map>

#include "tuner/search_space.hpp"

namespace wt {
namespace {

// The letter keeps a spreadsheet from reading the digits as a number.
std::string revision_cell(const std::string& revision) { return "x" + revision; }

// For one thread. Problems share their operation and most of their configs, so it reads each of those once.
class Recorder {
 public:
  explicit Recorder(const fs::path& path) : cache_(path, Cache::Mode::kRead) {}

  std::vector<Recording> record(const ProblemKey& key) {
    std::vector<Recording> recordings;
    for (Measurement& measured : cache_.measurements(key)) {
      const std::string revision = revision_cell(measured.revision);
      auto recording = std::ranges::find(recordings, revision, &Recording::revision);
      if (recording == recordings.end())
        recording = recordings.insert(recording, {key.gpu.name, key.op, key.problem, revision});
      recording->configs.push_back({std::move(measured.template_name), std::move(measured.config),
                                    measured.verdict.outcome, measured.verdict.time_us});
    }
    // The cache keeps the source of the current revision only.
    const auto [known, is_new] = operations_.try_emplace(key.op);
    if (is_new) known->second.operation = cache_.operation(key.op);
    for (Recording& recording : recordings) {
      if (known->second.operation && recording.revision == revision_cell(known->second.operation->revision))
        annotate(known->second, key, recording.configs);
    }
    return recordings;
  }

 private:
  struct Known {
    OperationPtr operation;
    std::unordered_map<std::string, Config> configs;
  };

  // Adds estimates and cubins, and puts the configs in the order of the tuner's own space.
  static void annotate(Known& known, const ProblemKey& key, std::vector<RecordedConfig>& recorded) {
    const Operation& operation = *known.operation;
    std::multimap<Config, RecordedConfig> sorted;
    for (RecordedConfig& one : recorded) {
      const auto [config, is_new] = known.configs.try_emplace(one.template_name + " " + one.config);
      if (is_new) config->second = parse_config(operation, one.template_name, one.config);
      sorted.emplace(config->second, std::move(one));
    }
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

  Cache cache_;
  std::map<std::string, Known> operations_;
};

}  // namespace

std::vector<Recording> record_problems(const fs::path& cache, const std::vector<ProblemKey>& keys) {
  std::vector<std::vector<Recording>> by_key(keys.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    Recorder recorder(cache);
    for (std::size_t i = next++; i < keys.size(); i = next++) by_key[i] = recorder.record(keys[i]);
  };
  std::vector<std::future<void>> threads(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();

  std::vector<Recording> recordings;
  for (auto& some : by_key) std::ranges::move(some, std::back_inserter(recordings));
  return recordings;
}

}  // namespace wt
