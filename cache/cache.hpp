#pragma once

#include <functional>
#include <optional>
#include <set>

#include "cache/database.hpp"
#include "cache/records.hpp"

namespace wt {

// All that dispatch needs, in memory.
struct Table {
  std::map<std::string, OperationPtr, std::less<>> operations;
  std::vector<Winner> winners;                // of those revisions of the operations
  std::map<std::string, PackedCubin> cubins;  // by key and compiler

  [[nodiscard]] bool defines(const Operation& operation) const;
  // From that compiler if the table has it, and otherwise from any.
  [[nodiscard]] const PackedCubin* find_cubin(const std::string& key, const std::string& compiler) const;
};

// WARPTUNE_CACHE, or warptune/cache.db in the user's cache folder. Nothing, where the environment names neither.
std::optional<fs::path> default_cache_path();

// A cache or a deployable table on disk. Use one object from one thread at a time.
class Cache {
 public:
  using Mode = Database::Mode;
  Cache(const fs::path& path, Mode mode);

  void write_together(const std::function<void()>& action) const { database_.transaction(Mode::kWrite, action); }

  // Each name has one current revision, and only the winners of that revision are dispatched.
  [[nodiscard]] std::vector<std::string> operation_names() const;
  [[nodiscard]] OperationPtr operation(const std::string& name) const;
  void put_operation(const Operation& operation) const;

  [[nodiscard]] std::vector<Gpu> gpus() const;
  [[nodiscard]] std::vector<Winner> winners() const;
  [[nodiscard]] std::vector<Winner> winners_of_other_revisions(const Operation& operation) const;
  [[nodiscard]] std::optional<Winner> winner(const ProblemKey& key, bool is_fallback = false) const;
  void put_winner(const Winner& winner) const;

  [[nodiscard]] std::optional<Cubin> cubin(const std::string& key, const std::string& compiler) const;
  [[nodiscard]] std::set<std::string> cubin_keys(const std::string& compiler) const;
  void put_cubin(const PackedCubin& packed) const;
  [[noreturn]] void refuse_cubin_of(const Winner& winner) const;

  // In the order in which they were taken.
  [[nodiscard]] std::vector<Measurement> measurements(const ProblemKey& key) const;
  [[nodiscard]] std::vector<ProblemKey> measured_problems() const;
  void put_measurements(const ProblemKey& key, const std::vector<Measurement>& measurements) const;

  [[nodiscard]] Table read_table() const;

  // For upkeep that needs statements of its own.
  [[nodiscard]] const Database& database() const { return database_; }

 private:
  [[nodiscard]] std::vector<Winner> read_winners(Query rows) const;
  [[nodiscard]] std::optional<PackedCubin> packed_cubin(const std::string& key, const std::string& compiler) const;
  void put_gpu(const Gpu& gpu) const;

  Database database_;
};

// With no path, the default cache. That may be absent, and so empty, unless WARPTUNE_CACHE names it.
Table read_table(const std::optional<fs::path>& path);

// Writes a deployable table: the same schema with no measurements, published in one step.
void write_table(const Table& table, const fs::path& path);

}  // namespace wt
