#include "cache/cache.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "cache/places.hpp"
#include "cache/schema.hpp"

namespace wt {
namespace {

constexpr const char* kGpuColumns = "name, arch, sms, shared_bytes, bandwidth_gbs, clock_mhz";
constexpr const char* kWinnerColumns =
    "gpu, op, problem, is_fallback, template, config, origin, time_us, default_us, baseline_us, fingerprint, library, "
    "library_us, revision, cubin, compiler, budget";
constexpr const char* kMeasurementColumns =
    "fingerprint, compiler, revision, template, config, outcome, time_us, detail";

Gpu read_gpu(Query& row) {
  const auto number = [&] { return static_cast<int>(row.integer()); };
  return {row.text(), number(), number(), number(), number(), number()};
}

const fs::path& with_folder(const fs::path& path, Cache::Mode mode) {
  std::error_code reported_by_sqlite;
  if (mode == Cache::Mode::kWrite) fs::create_directories(path.parent_path(), reported_by_sqlite);
  return path;
}

std::optional<fs::path> path_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? std::optional<fs::path>(value) : std::nullopt;
}

}  // namespace

bool Table::defines(const Operation& operation) const {
  const auto found = operations.find(operation.name);
  return found != operations.end() && found->second->revision == operation.revision;
}

const PackedCubin* Table::find_cubin(const std::string& key, const std::string& compiler) const {
  auto found = cubins.find(key + compiler);
  if (found == cubins.end()) found = cubins.lower_bound(key);
  return found != cubins.end() && found->second.cubin.key == key ? &found->second : nullptr;
}

std::optional<fs::path> default_cache_path() {
  if (auto path = path_in("WARPTUNE_CACHE")) return path;
  if (const auto path = path_in("XDG_CACHE_HOME"); path && path->is_absolute()) return *path / "warptune/cache.db";
  if (const auto path = path_in("HOME")) return *path / ".cache/warptune/cache.db";
  return std::nullopt;
}

Cache::Cache(const fs::path& path, Mode mode) : database_(with_folder(path, mode), mode) {
  open_schema(database_, mode);
  if (mode == Mode::kRead || format_of(database_) == kSchemaVersion) return;
  write_together([&] {
    if (format_of(database_) == kSchemaVersion) return;  // another process came first
    add_places(database_);
    for (const std::string& name : operation_names()) put_operation(*operation(name));
  });
}

std::vector<std::string> Cache::operation_names() const {
  std::vector<std::string> names;
  for (Query row = database_.query("SELECT name FROM operations ORDER BY name"); row.next();)
    names.push_back(row.text());
  return names;
}

OperationPtr Cache::operation(const std::string& name) const {
  SourceFiles files;
  std::string revision;
  for (Query row = database_.query(
           "SELECT revision, path, text FROM operations LEFT JOIN operation_files ON op = name WHERE name = ?", name);
       row.next();) {
    revision = row.text();
    const std::string path = row.text();
    files[path] = row.text();
  }
  if (files.empty()) return nullptr;
  if (digest_of(files) != revision) {
    fail(ErrorKind::kStorage, "{} is damaged: the source of {} fails its checksum", database_.path().string(), name);
  }
  return parse_operation(name, files);
}

void Cache::put_operation(const Operation& operation) const {
  write_together([&] {
    if (database_
            .query("SELECT 1 FROM operations WHERE name = ? AND revision = ? AND roles NOT NULL", operation.name,
                   operation.revision)
            .next())
      return;
    database_.execute("REPLACE INTO operations VALUES (?, ?, ?)", operation.name, operation.revision,
                      roles_text(operation));
    database_.execute("DELETE FROM operation_files WHERE op = ?", operation.name);
    for (const auto& [path, text] : operation.files) {
      database_.execute("INSERT INTO operation_files VALUES (?, ?, ?)", operation.name, path, Blob{text});
    }
    for (const Winner& winner : read_winners(database_.query(
             fmt::format("SELECT {} FROM winners WHERE op = ? AND kind IS NULL", kWinnerColumns), operation.name))) {
      place_winner(database_, winner);
    }
  });
}

std::vector<Gpu> Cache::gpus() const {
  std::vector<Gpu> gpus;
  for (Query row = database_.query(fmt::format("SELECT {} FROM gpus ORDER BY name", kGpuColumns)); row.next();) {
    gpus.push_back(read_gpu(row));
  }
  return gpus;
}

void Cache::put_gpu(const Gpu& gpu) const {
  database_.execute(fmt::format("INSERT OR IGNORE INTO gpus ({}) VALUES (?, ?, ?, ?, ?, ?)", kGpuColumns), gpu.name,
                    gpu.arch, gpu.sms, gpu.shared_bytes, gpu.bandwidth_gbs, gpu.clock_mhz);
}

std::vector<Winner> Cache::read_winners(Query rows) const {
  std::vector<Winner> winners;
  std::map<std::int64_t, Gpu> gpus;
  while (rows.next()) {
    const auto [gpu, is_new] = gpus.try_emplace(rows.integer());
    if (is_new) {
      Query row = database_.query(fmt::format("SELECT {} FROM gpus WHERE id = ?", kGpuColumns), gpu->first);
      if (!row.next()) fail(ErrorKind::kStorage, "{} is damaged: a winner has no GPU", database_.path().string());
      gpu->second = read_gpu(row);
    }
    winners.push_back({gpu->second, rows.text(), rows.text(), rows.integer() != 0, rows.text(), rows.text(),
                       parse_origin(rows.text()), rows.real(), rows.real(), rows.real(), rows.text(), rows.text(),
                       rows.real(), rows.text(), rows.text(), rows.text(), rows.integer()});
  }
  return winners;
}

std::vector<Winner> Cache::winners() const {
  return read_winners(database_.query(fmt::format("SELECT {} FROM winners", kWinnerColumns)));
}

std::vector<Winner> Cache::winners_of_other_revisions(const Operation& operation) const {
  return read_winners(
      database_.query(fmt::format("SELECT {} FROM winners WHERE op = ? AND revision != ?", kWinnerColumns),
                      operation.name, operation.revision));
}

std::optional<Winner> Cache::winner(const ProblemKey& key, bool is_fallback) const {
  const auto found = read_winners(database_.query(
      fmt::format("SELECT {} FROM winners WHERE gpu = {} AND op = ? AND is_fallback = ? AND problem = ?",
                  kWinnerColumns, kGpuId),
      key.gpu.name, key.gpu.arch, key.gpu.sms, key.op, is_fallback, key.problem));
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

void Cache::put_winner(const Winner& w) const {
  write_together([&] {
    put_gpu(w.gpu);
    database_.execute(
        fmt::format("REPLACE INTO winners ({}) VALUES ({}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    kWinnerColumns, kGpuId),
        w.gpu.name, w.gpu.arch, w.gpu.sms, w.op, w.problem, w.is_fallback, w.template_name, w.config, name_of(w.origin),
        w.time_us, w.default_us, w.baseline_us, w.fingerprint, w.library, w.library_us, w.revision, w.cubin_key,
        w.compiler, w.budget);
    place_winner(database_, w);
  });
}

std::optional<PackedCubin> Cache::packed_cubin(const std::string& key, const std::string& compiler) const {
  Query row =
      database_.query("SELECT size, checksum, image, log FROM cubins WHERE key = ? AND compiler = ?", key, compiler);
  if (!row.next()) return std::nullopt;
  return PackedCubin{static_cast<std::size_t>(row.integer()), row.text(), {key, compiler, row.text(), row.text()}};
}

std::optional<Cubin> Cache::cubin(const std::string& key, const std::string& compiler) const {
  // A damaged cubin counts as absent, so that tuning compiles it again and so repairs the cache.
  const auto packed = packed_cubin(key, compiler);
  return packed && packed->is_intact() ? std::optional(packed->unpack()) : std::nullopt;
}

std::set<std::string> Cache::cubin_keys(const std::string& compiler) const {
  std::set<std::string> keys;
  for (Query row = database_.query("SELECT key FROM cubins WHERE compiler = ?", compiler); row.next();)
    keys.insert(row.text());
  return keys;
}

void Cache::put_cubin(const PackedCubin& packed) const {
  database_.execute("REPLACE INTO cubins VALUES (?, ?, ?, ?, ?, ?)", packed.cubin.key, packed.cubin.compiler,
                    packed.size, packed.checksum, packed.cubin.log, Blob{packed.cubin.image});
}

std::vector<Measurement> Cache::measurements(const ProblemKey& key) const {
  std::vector<Measurement> measurements;
  // The inner query spares SQLite from sorting whole rows.
  for (Query row = database_.query(
           fmt::format("SELECT {} FROM measurements WHERE rowid IN "
                       "(SELECT rowid FROM measurements WHERE gpu = {} AND op = ? AND problem = ?) ORDER BY rowid",
                       kMeasurementColumns, kGpuId),
           key.gpu.name, key.gpu.arch, key.gpu.sms, key.op, key.problem);
       row.next();) {
    measurements.push_back({row.text(),
                            row.text(),
                            row.text(),
                            row.text(),
                            row.text(),
                            {parse_outcome(row.text()), row.real(), row.text()}});
  }
  return measurements;
}

std::vector<ProblemKey> Cache::measured_problems() const {
  std::vector<ProblemKey> keys;
  for (Query row = database_.query(fmt::format(
           "SELECT {}, op, problem FROM (SELECT DISTINCT gpu, op, problem FROM measurements) JOIN gpus ON id = gpu",
           kGpuColumns));
       row.next();) {
    keys.push_back({read_gpu(row), row.text(), row.text()});
  }
  return keys;
}

void Cache::put_measurements(const ProblemKey& key, const std::vector<Measurement>& measurements) const {
  // A failure outlasts any timing: a kernel that was wrong once is not to be trusted.
  static const std::string sql = fmt::format(
      "INSERT INTO measurements (gpu, op, problem, {}) VALUES ({}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
      "ON CONFLICT DO UPDATE SET outcome = excluded.outcome, time_us = excluded.time_us, detail = excluded.detail "
      "WHERE outcome != 'wrong'",
      kMeasurementColumns, kGpuId);
  write_together([&] {
    put_gpu(key.gpu);
    for (const Measurement& m : measurements) {
      database_.execute(sql, key.gpu.name, key.gpu.arch, key.gpu.sms, key.op, key.problem, m.fingerprint, m.compiler,
                        m.revision, m.template_name, m.config, name_of(m.verdict.outcome), m.verdict.time_us,
                        m.verdict.detail);
    }
  });
}

void Cache::refuse_cubin_of(const Winner& winner) const {
  fail(ErrorKind::kStorage, "{} is damaged: the cubin for {} {} fails its checksum; tune that problem again",
       database_.path().string(), winner.op, winner.problem);
}

Table Cache::read_table() const {
  Table table;
  database_.transaction(Mode::kRead, [&] {
    for (const std::string& name : operation_names()) table.operations[name] = operation(name);
    table.winners = winners();
    std::erase_if(table.winners, [&](const Winner& winner) {
      const auto found = table.operations.find(winner.op);
      return found == table.operations.end() || found->second->revision != winner.revision;
    });
    for (const Winner& winner : table.winners) {
      if (table.cubins.contains(winner.cubin_key + winner.compiler)) continue;
      auto packed = packed_cubin(winner.cubin_key, winner.compiler);
      if (!packed || !packed->is_intact()) refuse_cubin_of(winner);
      table.cubins.emplace(winner.cubin_key + winner.compiler, std::move(*packed));
    }
  });
  return table;
}

Table read_table(const std::optional<fs::path>& path) {
  const auto file = path ? path : default_cache_path();
  std::error_code ignored;
  if (!file || (!path && !path_in("WARPTUNE_CACHE") && !fs::exists(*file, ignored))) return {};
  return Cache(*file, Cache::Mode::kRead).read_table();
}

void write_table(const Table& table, const fs::path& path) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    reject("a table needs a regular file, and {} is none", path.string());
  StagedFile staged(path);
  {
    const Cache cache(staged.path(), Cache::Mode::kWrite);
    cache.write_together([&] {
      for (const auto& [name, operation] : table.operations) cache.put_operation(*operation);
      for (const Winner& winner : table.winners) cache.put_winner(winner);
      for (const auto& [key, cubin] : table.cubins) cache.put_cubin(cubin);
    });
  }
  staged.publish();
}

}  // namespace wt
