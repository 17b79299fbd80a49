#pragma once

#include <set>

#include "cache/cache.hpp"
#include "cache/revalidate.hpp"
#include "tuner/compiler_pool.hpp"

namespace wt {

// The cache as the tuner's threads share it. It compiles whatever a winner needs before it stores that winner.
class Store {
 public:
  enum class Merge { kReplace, kKeepBetter };

  Store(const fs::path& path, int jobs) : cache_(path, Cache::Mode::kWrite), pool_(jobs) {}

  // From memory, the cache or a compiler. The job's files must outlive the store.
  CubinFuture cubin(const CompileJob& job);
  CubinFuture cubin(const Operation& operation, const Config& config, const Values& values);
  [[nodiscard]] int jobs() const { return pool_.jobs(); }

  template <class Action>
  auto read(Action&& action) {
    const std::lock_guard lock(mutex_);
    return action(std::as_const(cache_));
  }

  // Also saves the cubins that have been compiled since the last write.
  void save(const ProblemKey& key, const std::vector<Measurement>& measurements);

  // Stores the winners and a general kernel for each of their option sets, in one transaction. If the cache holds
  // another revision of the operation, its winners move to this one. Returns the record that each problem now has.
  // `general` takes the place of the usual general kernel.
  std::vector<Winner> install(const Operation& operation, const std::vector<ResolvedWinner>& winners, Merge merge,
                              const std::optional<ResolvedWinner>& general = std::nullopt);

  // Starts on the general kernel that `install` will need.
  void compile_fallback(const Operation& operation, const Gpu& gpu, const Options& options);

 private:
  struct Pending {
    Winner record;
    CubinFuture cubin;  // none where the record keeps its stored one
  };

  Pending with_cubin(const Operation& operation, const ResolvedWinner& winner);
  std::optional<Pending> fallback(const Operation& operation, const Gpu& gpu, const Options& options);
  Pending as_fallback(const Operation& operation, ResolvedWinner winner);
  std::vector<Pending> carry_over(const Operation& operation);
  void write(const std::function<void()>& action);

  std::recursive_mutex mutex_;
  Cache cache_;
  std::map<std::string, CubinFuture> cubins_;
  std::vector<CubinFuture> unsaved_;
  std::set<std::string> adopted_revisions_;
  CompilerPool pool_;
};

bool is_ready(const CubinFuture& cubin);
// Waits for the cubin. The verdict on its configs if it does not compile.
std::optional<Verdict> compile_failure(const CubinFuture& cubin);

Measurement make_measurement(const Operation& operation, const Config& config, const Values& values, Verdict verdict);

}  // namespace wt
