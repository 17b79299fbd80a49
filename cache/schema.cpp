#include "cache/schema.hpp"

#include "base/error.hpp"

namespace wt {
namespace {

constexpr int kApplicationId = 0x57415250;  // "WARP"

// docs/cache.md describes each column. The journal stays a rollback journal: a WAL database cannot be read from a
// read-only folder or across hosts.
constexpr const char* kSchema = R"sql(
CREATE TABLE gpus (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL, arch INTEGER NOT NULL, sms INTEGER NOT NULL,
  shared_bytes INTEGER NOT NULL, bandwidth_gbs INTEGER NOT NULL, clock_mhz INTEGER NOT NULL,
  UNIQUE (name, arch, sms));
CREATE TABLE operations (name TEXT PRIMARY KEY, revision TEXT NOT NULL);
CREATE TABLE operation_files (op TEXT NOT NULL, path TEXT NOT NULL, text BLOB NOT NULL, PRIMARY KEY (op, path));
CREATE TABLE cubins (
  key TEXT NOT NULL, compiler TEXT NOT NULL, size INTEGER NOT NULL, checksum TEXT NOT NULL, log TEXT NOT NULL,
  image BLOB NOT NULL, PRIMARY KEY (key, compiler));
CREATE TABLE winners (
  gpu INTEGER NOT NULL REFERENCES gpus, op TEXT NOT NULL, is_fallback INTEGER NOT NULL, problem TEXT NOT NULL,
  template TEXT NOT NULL, config TEXT NOT NULL, origin TEXT NOT NULL,
  time_us REAL NOT NULL, default_us REAL NOT NULL, baseline_us REAL NOT NULL,
  fingerprint TEXT NOT NULL, library TEXT NOT NULL, library_us REAL NOT NULL,
  revision TEXT NOT NULL, cubin TEXT NOT NULL, compiler TEXT NOT NULL,
  budget INTEGER NOT NULL, PRIMARY KEY (gpu, op, is_fallback, problem)) WITHOUT ROWID;
CREATE TABLE measurements (
  gpu INTEGER NOT NULL REFERENCES gpus, op TEXT NOT NULL, problem TEXT NOT NULL,
  fingerprint TEXT NOT NULL, compiler TEXT NOT NULL, revision TEXT NOT NULL,
  template TEXT NOT NULL, config TEXT NOT NULL, outcome TEXT NOT NULL, time_us REAL NOT NULL, detail TEXT NOT NULL,
  UNIQUE (gpu, op, problem, fingerprint, compiler));
)sql";

// What format 2 added.
constexpr const char* kPlaces = R"sql(
ALTER TABLE operations ADD roles TEXT;
ALTER TABLE winners ADD kind INTEGER;
ALTER TABLE winners ADD family BLOB;
ALTER TABLE winners ADD size BLOB;
ALTER TABLE winners ADD config_lot INTEGER;
ALTER TABLE winners ADD problem_lot INTEGER;
CREATE INDEX winners_by_place ON winners (gpu, kind, family, size) WHERE kind NOT NULL;
CREATE INDEX winners_by_lot ON winners (gpu, kind, config_lot, problem_lot) WHERE kind NOT NULL;
PRAGMA user_version = 2;
)sql";

bool is_blank(const Database& database) {
  return database.number("PRAGMA application_id") == 0 && database.number("SELECT count(*) FROM sqlite_master") == 0;
}

void check_schema(const Database& database) {
  const std::string path = database.path();
  if (database.number("PRAGMA application_id") != kApplicationId) {
    fail(ErrorKind::kStorage, "{} is not a warptune cache or table", path);
  }
  if (const std::int64_t version = format_of(database); version < 1 || version > kSchemaVersion) {
    fail(ErrorKind::kStorage, "{} has format {}, and this warptune reads formats 1 to {}; upgrade warptune", path,
         version, kSchemaVersion);
  }
  // SQLite reads the missing end of a last page as zeros.
  if (fs::file_size(path) % database.number("PRAGMA page_size") != 0) {
    fail(ErrorKind::kStorage, "{} is damaged: it was cut short", path);
  }
}

}  // namespace

std::int64_t format_of(const Database& database) { return database.number("PRAGMA user_version"); }

void add_places(const Database& database) { database.execute_script(kPlaces); }

void open_schema(const Database& database, Database::Mode mode) {
  if (mode == Database::Mode::kWrite && is_blank(database)) {
    database.transaction(mode, [&] {
      if (!is_blank(database)) return;  // another process came first
      database.execute_script(fmt::format("{} {} PRAGMA application_id = {};", kSchema, kPlaces, kApplicationId));
    });
  }
  database.transaction(Database::Mode::kRead, [&] { check_schema(database); });
}

}  // namespace wt
