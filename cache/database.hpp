#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "base/files.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace wt {

class Database;

// Whether the file starts as every SQLite database does.
bool is_database(const fs::path& path);

struct Blob {
  std::string_view bytes;
};

// One run of a statement. Read its columns from left to right after each `next`.
class Query {
 public:
  Query(const Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
  Query(Query&& other) noexcept : database_(other.database_), statement_(std::exchange(other.statement_, nullptr)) {}
  ~Query();

  bool next();
  std::int64_t integer();
  double real();
  std::string text();

  void bind(int index, std::string_view value);
  void bind(int index, Blob value);
  void bind(int index, double value);
  void bind(int index, std::int64_t value);
  void bind(int index, std::integral auto value) { bind(index, static_cast<std::int64_t>(value)); }

 private:
  const Database& database_;
  sqlite3_stmt* statement_;
  int column_ = 0;
};

// A SQLite connection for one thread at a time. Errors name the file.
class Database {
 public:
  enum class Mode { kRead, kWrite };
  Database(const fs::path& path, Mode mode);

  template <class... Arguments>
  Query query(const std::string& sql, const Arguments&... arguments) const {
    Query query(*this, prepare(sql));
    [[maybe_unused]] int index = 0;
    (query.bind(++index, arguments), ...);
    return query;
  }

  template <class... Arguments>
  void execute(const std::string& sql, const Arguments&... arguments) const {
    query(sql, arguments...).next();
  }

  void execute_script(const std::string& sql) const;
  [[nodiscard]] std::int64_t number(const std::string& sql) const;
  [[nodiscard]] const fs::path& path() const { return path_; }
  void check(int status) const;

  // Runs `action` on one consistent state. With kWrite, all of its changes are kept or none.
  template <class Action>
  void transaction(Mode mode, Action&& action) const {
    if (in_transaction()) return static_cast<void>(action());
    execute(mode == Mode::kWrite ? "BEGIN IMMEDIATE" : "BEGIN");
    try {
      action();
      execute("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepare(const std::string& sql) const;
  [[nodiscard]] bool in_transaction() const;
  void roll_back() const;

  fs::path path_;
  std::unique_ptr<sqlite3, Close> connection_;
  mutable std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace wt
