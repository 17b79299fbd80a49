#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/json.hpp"
#include "tools/command.hpp"
#include "tools/text_table.hpp"
#include "tuner/replay.hpp"

namespace wt {
namespace {

constexpr std::int64_t kDefaultBudget = 100;
constexpr std::int64_t kDefaultSeeds = 20;
constexpr std::int64_t kMaxSeeds = 10'000;

int run_replay(const Invocation& invocation) {
  if (invocation.words.size() != 1)
    reject("name one recording: a Kernel Tuner cache file, or the output of `warptune export --measurements`");
  const std::size_t budget = invocation.integer("budget", 1, kMaxRecordedConfigs).value_or(kDefaultBudget);
  const std::size_t seeds = invocation.integer("seeds", 1, kMaxSeeds).value_or(kDefaultSeeds);
  std::vector<Recording> recordings = read_recordings(invocation.words[0]);
  const auto history =
      invocation.has("history") ? read_recordings(invocation.flags.at("history")) : std::vector<Recording>();

  TextTable table({"gpu", "op", "problem", "revision", "configs", "failed", "optimum us", "worst seed", "median"});
  Json spaces = Json::array();
  double sum = 0;
  for (Recording& recording : recordings) {
    const std::string context =
        recordings.size() == 1 ? invocation.words[0] : invocation.words[0] + ": " + quote(recording.problem);
    const ReplayScore score = in_context(context, [&] {
      if (!history.empty()) warm_start(recording, history);
      return replay(recording, budget, seeds);
    });
    const std::size_t size = recording.configs.size();
    const std::size_t failed = size - std::ranges::count(recording.configs, Outcome::kOk, &RecordedConfig::outcome);
    sum += score.median();
    table.add({recording.gpu, recording.op, recording.problem, recording.revision, std::to_string(size),
               std::to_string(failed), time_cell(score.optimum_us),
               fmt::format("{:.4f}", std::ranges::min(score.fractions)), fmt::format("{:.4f}", score.median())});
    spaces.push_back({{"gpu", recording.gpu},
                      {"op", recording.op},
                      {"problem", recording.problem},
                      {"revision", recording.revision},
                      {"configs", size},
                      {"failed", failed},
                      {"evaluations", std::min(budget, size)},
                      {"optimum_us", score.optimum_us},
                      {"fraction_of_optimum", score.median()},
                      {"fraction_by_seed", score.fractions}});
  }

  const double mean = sum / static_cast<double>(recordings.size());
  if (invocation.has("json")) {
    fmt::print("{}",
               json_text({{"fraction_of_optimum", mean}, {"budget", budget}, {"seeds", seeds}, {"spaces", spaces}}));
  } else {
    table.print();
    fmt::print("\nfraction_of_optimum {:.4f} (budget {}, seeds {})\n", mean, budget, seeds);
  }
  return 0;
}

}  // namespace

Command replay_command() {
  return {"replay",
          "FILE [--budget N] [--seeds S] [--history FILE]",
          "Score the search on a recorded space; needs no GPU",
          {{"budget", "N", "configs that each search may try, failed ones included (default: 100)"},
           {"seeds", "S", "searches, of which the median counts (default: 20)"},
           {"history", "FILE", "another GPU's recording, as a warm start"},
           kJsonFlag},
          run_replay};
}

}  // namespace wt
