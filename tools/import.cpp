#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/exchange.hpp"
#include "cache/json.hpp"
#include "cache/merge.hpp"
#include "tools/command.hpp"
#include "tuner/store.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxTextBytes = 64 << 20;

// All that the files hold, checked before anything is stored.
class Delivery {
 public:
  explicit Delivery(const Invocation& invocation) : cache_(invocation.cache_path()) {
    if (const auto folders = invocation.text("op")) {
      for (const std::string_view folder : split(*folders, ",")) {
        const OperationPtr operation = load_operation(folder);
        operations_[operation->name] = operation;
      }
    }
    for (const std::string& name : builtin_operation_names()) operations_.try_emplace(name, nullptr);
    if (is_database(invocation.cache_path())) learn_operations(Cache(invocation.cache_path(), Cache::Mode::kRead));
    from_files_.clear();
  }

  void read(const fs::path& path) {
    if (!is_database(path)) {
      const std::string text = read_file(path, kMaxTextBytes);
      return in_context(path.string(), [&] {
        const std::vector<Winner> winners = parse_winners(text);
        if (winners.empty()) reject("it holds no winners");
        add(winners);
      });
    }
    const Cache source(path, Cache::Mode::kRead);
    in_context(path.string(), [&] { learn_operations(source); });
    std::vector<Winner> winners = source.winners();
    // A cache keeps winners that its own revision of an operation no longer offers.
    std::map<std::string, OperationPtr> own;
    for (const std::string& name : source.operation_names()) own[name] = source.operation(name);
    std::erase_if(winners, [&](const Winner& winner) {
      const OperationPtr& operation = own[winner.op];
      return !operation || winner.revision != operation->revision ||
             (winner.is_fallback && is_usual_fallback(*operation, winner));
    });
    in_context(path.string(), [&] { add(winners); });  // a shard with no problems leaves none
    for (const ProblemKey& key : source.measured_problems()) measurements_.emplace_back(key, source.measurements(key));
  }

  Json store_in(Store& store) const {
    std::size_t read = 0;
    std::size_t taken = 0;
    std::size_t predicted = 0;
    for (const auto& [name, winners] : winners_) {
      const std::vector<Winner> standing = store.install(*operations_.at(name), winners, Store::Merge::kKeepBetter);
      for (std::size_t i = 0; i < winners.size(); ++i) {
        if (winners[i].record.is_fallback) continue;
        ++read;
        const bool stands = !outranks(standing[i], winners[i].record);
        taken += stands ? 1 : 0;
        predicted += stands && standing[i].origin == Origin::kPredicted ? 1 : 0;
      }
    }
    std::size_t measurements = 0;
    for (const auto& [key, list] : measurements_) measurements += list.size();
    merge_measurements(Cache(cache_, Cache::Mode::kWrite), measurements_);
    return {{"winners", taken}, {"predicted", predicted}, {"outranked", read - taken}, {"measurements", measurements}};
  }

 private:
  void learn_operations(const Cache& cache) {
    for (const std::string& name : cache.operation_names()) {
      if (!operations_.contains(name)) {
        operations_[name] = cache.operation(name);
        from_files_.insert(name);
      } else if (from_files_.contains(name) && operations_[name]->revision != cache.operation(name)->revision) {
        reject("an earlier file has another revision of {}; name the folder of the one to keep with --op", quote(name));
      }
    }
  }

  void add(const std::vector<Winner>& winners) {
    for (const Winner& winner : winners) {
      const auto found = operations_.find(winner.op);
      if (found == operations_.end()) reject("unknown operation {}; name its folder with --op", quote(winner.op));
      if (!found->second) found->second = load_operation(winner.op);
      winners_[winner.op].push_back(in_context(fmt::format("{} {}", winner.op, quote(winner.problem)),
                                               [&] { return revalidate(*found->second, winner); }));
    }
  }

  fs::path cache_;
  std::map<std::string, OperationPtr> operations_;  // a built-in is loaded when a winner names it
  std::set<std::string> from_files_;                // of those, the ones that only the files define
  std::map<std::string, std::vector<ResolvedWinner>> winners_;
  MeasuredProblems measurements_;
};

int run_import(const Invocation& invocation) {
  if (invocation.words.empty()) reject("name the files to import");
  Delivery delivery(invocation);
  for (const std::string& path : invocation.words) delivery.read(path);
  Store store(invocation.cache_path(), invocation.jobs());
  const Json counts = delivery.store_in(store);
  if (invocation.has("json")) {
    fmt::print("{}", json_text(counts));
  } else {
    fmt::print("Imported {} winners ({} as predictions) and {} measurements; the cache had better ones for {}.\n",
               counts["winners"].dump(), counts["predicted"].dump(), counts["measurements"].dump(),
               counts["outranked"].dump());
  }
  return 0;
}

}  // namespace

Command import_command() {
  return {"import",
          "FILE...",
          "Merge CSV or JSON exports, tables and other caches; every config is validated and compiled again",
          {{"op", "FOLDER[,...]", "operations that the files name, and that are neither built in nor in the cache"},
           kJobsFlag,
           kCacheFlag,
           kJsonFlag},
          run_import};
}

}  // namespace wt
