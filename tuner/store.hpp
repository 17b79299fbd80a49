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
  // Whether it is to be had at once.
  bool has_cubin(const std::string& key);
  // Whether the cache has the winner's cubin, undamaged.
  bool holds_cubin_of(const Winner& winner);
  bool has_idle_compiler() { return pool_.has_idle_compiler(); }
  std::optional<double> usual_seconds(const CompileJob& job) { return pool_.usual_seconds(job); }

  template <class Action>
  auto read(Action&& action) {
    const std::lock_guard lock(mutex_);
    return action(std::as_const(cache_));
  }

  // Also saves the cubins that have been compiled since the last write.
  void save(const ProblemKey& key, const std::vector<Measurement>& measurements);

  // Stores the winners, which may include general kernels, in one transaction. An option set that is left with no
  // general kernel gets the usual one. If the cache holds another revision of the operation, its winners move to this
  // one. Returns the record that stands in each one's place. `merge_general` is for the general kernels.
  std::vector<Winner> install(const Operation& operation, const std::vector<ResolvedWinner>& winners, Merge merge,
                              Merge merge_general = Merge::kKeepBetter);

  // Starts on the general kernel that `install` will need.
  void compile_fallback(const Operation& operation, const Gpu& gpu, const Options& options);

 private:
  struct Pending {
    Winner record;
    CubinFuture cubin;  // none where the record keeps its stored one
  };

  Pending with_cubin(const Operation& operation, const ResolvedWinner& winner);
  std::optional<Pending> fallback(const Operation& operation, const Gpu& gpu, const Options& options);
  std::optional<Pending> usual_in_place_of(const Operation& operation, const Winner& old);
  std::vector<Pending> carry_over(const Operation& operation);
  Winner put(const Operation& operation, const Pending& pending, Merge merge);
  void write(const std::function<void()>& action);
  const std::set<std::string>& stored_keys();

  std::recursive_mutex mutex_;
  Cache cache_;
  std::set<std::string> intact_;  // keys and compilers, since the last write began
  std::set<std::string> adopted_revisions_;
  std::atomic<bool> knows_keys_ = false;
  std::set<std::string> stored_keys_;  // when they were first asked for

  // With a lock of their own, so that no search waits while another's results go to the disk.
  std::mutex cubins_mutex_;
  std::map<std::string, CubinFuture> cubins_;
  std::vector<CubinFuture> unsaved_;
  CompilerPool pool_;
};

bool is_ready(const CubinFuture& cubin);
// Waits for the cubin. The verdict on its configs if it does not compile.
std::optional<Verdict> compile_failure(const CubinFuture& cubin);

}  // namespace wt
