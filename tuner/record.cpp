#include "tuner/record.hpp"

#include <algorithm>
#include <future>
#include <unordered_map>

#include "cache/gzip.hpp"
#include "cache/recording.hpp"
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
    std::vector<std::pair<const Config*, RecordedConfig*>> order;
    for (RecordedConfig& one : recorded) {
      const auto [config, is_new] = known.configs.try_emplace(one.template_name + " " + one.config);
      if (is_new) config->second = parse_config(operation, one.template_name, one.config);
      order.emplace_back(&config->second, &one);
    }
    std::ranges::stable_sort(order, {}, [](const auto& entry) -> const Config& { return *entry.first; });
    std::vector<Config> configs;
    std::vector<RecordedConfig> sorted;
    configs.reserve(order.size());
    sorted.reserve(order.size());
    for (const auto& [config, one] : order) {
      configs.push_back(*config);
      sorted.push_back(std::move(*one));
    }
    recorded = std::move(sorted);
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

std::size_t record_problems(const fs::path& cache, const std::vector<ProblemKey>& keys, bool gzips, const Sink& sink) {
  const std::string header = to_csv(std::vector<Recording>());
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> measurements = 0;
  std::mutex mutex;
  std::map<std::size_t, std::string> early;  // pieces that wait for an earlier one
  std::size_t written = 0;
  const auto work = [&] {
    Recorder recorder(cache);
    for (std::size_t i = next++; i < keys.size(); i = next++) {
      const std::vector<Recording> recordings = recorder.record(keys[i]);
      for (const Recording& recording : recordings) measurements += recording.configs.size();
      std::string piece = to_csv(recordings).erase(0, i > 0 ? header.size() : 0);
      if (gzips) piece = gzip(piece);  // gzip files may be joined end to end
      const std::lock_guard lock(mutex);
      early[i] = std::move(piece);
      for (; early.contains(written); ++written) sink(early.extract(written).mapped());
    }
  };
  std::vector<std::future<void>> threads(std::clamp(std::thread::hardware_concurrency(), 1U, 8U));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
  return measurements;
}

}  // namespace wt
