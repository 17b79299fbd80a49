#include "cache/database.hpp"

#include <sqlite3.h>

#include <cstring>
#include <fstream>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr int kBusyTimeoutMs = 300'000;

// SQLite binds a null pointer as NULL, not as an empty value.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

bool is_database(const fs::path& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  std::string start(kMagic.size(), '\0');
  if (fs::is_regular_file(path)) std::ifstream(path).read(start.data(), std::ssize(start));
  return start == kMagic;
}

Query::~Query() { sqlite3_reset(statement_); }

bool Query::next() {
  column_ = 0;
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

std::int64_t Query::integer() { return sqlite3_column_int64(statement_, column_++); }
double Query::real() { return sqlite3_column_double(statement_, column_++); }

std::string Query::text() {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
  const int size = sqlite3_column_bytes(statement_, column_++);
  return bytes != nullptr ? std::string(bytes, size) : std::string();
}

void Query::bind(int index, std::string_view value) {
  database_.check(sqlite3_bind_text64(statement_, index, data_of(value), value.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Query::bind(int index, Blob value) {
  database_.check(sqlite3_bind_blob64(statement_, index, data_of(value.bytes), value.bytes.size(), SQLITE_TRANSIENT));
}

void Query::bind(int index, double value) { database_.check(sqlite3_bind_double(statement_, index, value)); }
void Query::bind(int index, std::int64_t value) { database_.check(sqlite3_bind_int64(statement_, index, value)); }

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(const fs::path& path, Mode mode) : path_(path) {
  // A reader also asks to write, so that it can roll back what a killed writer left. SQLite falls back to reading where
  // the file is protected. The path is absolute so that it is never taken for a URI or for ":memory:".
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (mode == Mode::kWrite ? SQLITE_OPEN_CREATE : 0);
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(fs::absolute(path).c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  check(status);
  sqlite3_busy_timeout(connection, kBusyTimeoutMs);
  // The schema has neither, so a file cannot bring SQL of its own.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  if (mode == Mode::kRead) execute("PRAGMA query_only = 1");
}

void Database::execute_script(const std::string& sql) const {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::number(const std::string& sql) const {
  Query result = query(sql);
  return result.next() ? result.integer() : 0;
}

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  if (status == SQLITE_NOTADB) fail(ErrorKind::kStorage, "{} is not a warptune cache or table", path_.string());
  if (status == SQLITE_CORRUPT) fail(ErrorKind::kStorage, "{} is damaged: {}", path_.string(), sqlite3_errstr(status));
  const int system_error =
      status == SQLITE_CANTOPEN || status == SQLITE_IOERR ? sqlite3_system_errno(connection_.get()) : 0;
  fail(ErrorKind::kStorage, "{}: {}{}", path_.string(), sqlite3_errmsg(connection_.get()),
       system_error != 0 ? fmt::format(" ({})", std::strerror(system_error)) : "");
}

sqlite3_stmt* Database::prepare(const std::string& sql) const {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr));
    statement.reset(prepared);
  }
  return statement.get();
}

bool Database::in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }
void Database::roll_back() const { sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

}  // namespace wt
