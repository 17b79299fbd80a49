#include "service/queue.hpp"

#include "base/error.hpp"
#include "service/limits.hpp"
#include "workloads/workload.hpp"

namespace wt {
namespace {

constexpr int kApplicationId = 0x57415251;  // "WARQ"
constexpr int kFormat = 1;
constexpr int kTries = 3;
// A finished job whose problem still misses is left alone this long, or until the service starts again.
constexpr int kRestSeconds = 3600;
// What the full search adds to the quick one, as a share of what that was expected to save.
constexpr double kFullPassShare = 0.05;

constexpr const char* kSchema = R"sql(
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT, op TEXT NOT NULL, problem TEXT NOT NULL, calls INTEGER NOT NULL,
  saving_us REAL NOT NULL, state TEXT NOT NULL, pass INTEGER NOT NULL DEFAULT 0, failures INTEGER NOT NULL DEFAULT 0,
  error TEXT NOT NULL DEFAULT '', changed INTEGER NOT NULL, rests_until INTEGER NOT NULL DEFAULT 0,
  UNIQUE (op, problem));
CREATE INDEX by_worth ON jobs (state, calls * saving_us DESC);
)sql";

void open_schema(const Database& database) {
  if (database.number("SELECT count(*) FROM sqlite_master") == 0) {
    database.execute_script(
        fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {};", kSchema, kApplicationId, kFormat));
  }
  if (database.number("PRAGMA application_id") != kApplicationId || database.number("PRAGMA user_version") != kFormat)
    fail(ErrorKind::kStorage, "{} is not a queue that this warptune reads", database.path().string());
}

}  // namespace

Queue::Queue(const fs::path& path, std::size_t capacity)
    : database_(path, Database::Mode::kWrite), capacity_(capacity) {
  database_.execute("PRAGMA synchronous = EXTRA");  // a commit then also outlasts a power cut
  database_.transaction(Database::Mode::kWrite, [&] {
    open_schema(database_);
    database_.execute("UPDATE jobs SET rests_until = 0 WHERE rests_until != 0");
    put_back_running();
  });
}

template <class... Arguments>
std::vector<Job> Queue::select(std::string_view clauses, const Arguments&... arguments) const {
  std::vector<Job> jobs;
  for (Query row = database_.query(
           fmt::format("SELECT id, op, problem, calls, saving_us, state, pass, failures, error FROM jobs {}", clauses),
           arguments...);
       row.next();) {
    jobs.push_back({row.integer(), row.text(), row.text(), row.integer(), row.real(), row.text(),
                    static_cast<Pass>(row.integer()), row.integer(), row.text()});
  }
  return jobs;
}

std::size_t Queue::length() const {
  return database_.number("SELECT count(*) FROM jobs WHERE state IN ('queued', 'running')");
}

Job Queue::submit_one(const Job& request) {
  const std::vector<Job> known = select("WHERE op = ? AND problem = ?", request.op, request.problem);
  const bool is_needed = request.saving_us > 0;
  if (known.empty()) {
    database_.execute(
        "INSERT INTO jobs (op, problem, calls, saving_us, state, changed) VALUES (?, ?, ?, ?, ?, unixepoch())",
        request.op, request.problem, request.calls, request.saving_us, is_needed ? "queued" : "done");
    return select("WHERE id = last_insert_rowid()")[0];
  }
  const std::int64_t id = known[0].id;
  database_.execute("UPDATE jobs SET calls = min(calls + ?, ?) WHERE id = ?", request.calls, kMaxCalls, id);
  database_.execute(
      "UPDATE jobs SET state = 'queued', pass = 0, failures = 0, error = '', saving_us = ?1 "
      "WHERE id = ?2 AND ?1 > 0 AND state IN ('done', 'failed') AND rests_until < unixepoch()",
      request.saving_us, id);
  return select("WHERE id = ?", id)[0];
}

std::vector<Job> Queue::submit(const std::vector<Job>& requests) {
  const std::lock_guard lock(mutex_);
  std::vector<Job> jobs;
  database_.transaction(Database::Mode::kWrite, [&] {
    const std::size_t before = length();
    for (const Job& request : requests) jobs.push_back(submit_one(request));
    if (const std::size_t after = length(); after > std::max(capacity_, before)) {
      throw QueueFull(fmt::format("the queue holds {} of at most {} jobs, and this would add {}", before, capacity_,
                                  after - before));
    }
    database_.execute(
        "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE state IN ('done', 'failed') "
        "ORDER BY changed DESC, id DESC LIMIT -1 OFFSET ?)",
        kMaxFinishedJobs);
  });
  return jobs;
}

std::vector<Job> Queue::take(std::size_t most) {
  const std::lock_guard lock(mutex_);
  std::vector<Job> jobs = select("WHERE state = 'queued' ORDER BY calls * saving_us DESC, id LIMIT 1");
  if (jobs.empty()) return jobs;
  // One that has failed runs alone, so that it cannot take others with it.
  if (const Job first = jobs[0]; first.failures == 0) {
    jobs = select(
        "WHERE state = 'queued' AND op = ? AND pass = ? AND failures = 0 "
        "ORDER BY calls * saving_us DESC, id LIMIT ?",
        first.op, static_cast<int>(first.pass), most);
  }
  database_.transaction(Database::Mode::kWrite, [&] {
    for (const Job& job : jobs) database_.execute("UPDATE jobs SET state = 'running' WHERE id = ?", job.id);
  });
  return jobs;
}

bool Queue::has_more_urgent() const {
  const std::lock_guard lock(mutex_);
  return database_.number(
             "SELECT (SELECT max(calls * saving_us) FROM jobs WHERE state = 'queued') > "
             "2 * (SELECT max(calls * saving_us) FROM jobs WHERE state = 'running')") != 0;
}

void Queue::finish(const Job& job, const std::string& error) {
  const std::lock_guard lock(mutex_);
  const bool goes_on = error.empty() && job.pass == Pass::kQuick;
  const std::int64_t failures = error.empty() ? 0 : job.failures + 1;
  const char* state = error.empty() ? (goes_on ? "queued" : "done") : (failures < kTries ? "queued" : "failed");
  database_.execute(
      "UPDATE jobs SET state = ?, pass = ?, saving_us = ?, failures = ?, error = ?, changed = unixepoch(), "
      "rests_until = unixepoch() + ? WHERE id = ?",
      state, static_cast<int>(goes_on ? Pass::kFull : job.pass), job.saving_us * (goes_on ? kFullPassShare : 1),
      failures, error, kRestSeconds, job.id);
}

void Queue::put_back_running() {
  const std::lock_guard lock(mutex_);
  database_.execute("UPDATE jobs SET state = 'queued' WHERE state = 'running'");
}

void Queue::appraise(const std::function<double(const Job&)>& saving_us) {
  std::unique_lock lock(mutex_);
  std::vector<Job> jobs = select("WHERE state = 'queued' AND pass = 0");
  lock.unlock();
  for (Job& job : jobs) job.saving_us = saving_us(job);
  lock.lock();
  database_.transaction(Database::Mode::kWrite, [&] {
    for (const Job& job : jobs) database_.execute("UPDATE jobs SET saving_us = ? WHERE id = ?", job.saving_us, job.id);
  });
}

std::optional<Job> Queue::find(std::int64_t id) const {
  const std::lock_guard lock(mutex_);
  const std::vector<Job> jobs = select("WHERE id = ?", id);
  return jobs.empty() ? std::nullopt : std::optional(jobs[0]);
}

std::vector<Job> Queue::list(const std::string& state, std::size_t most) const {
  const std::lock_guard lock(mutex_);
  return select(
      "WHERE ? IN (state, '') ORDER BY state != 'running', state != 'queued', "
      "iif(state IN ('running', 'queued'), calls * saving_us, changed) DESC, id LIMIT ?",
      state, most);
}

std::map<std::string, std::int64_t> Queue::counts() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::int64_t> counts;
  for (const char* state : kJobStates) counts[state] = 0;
  for (Query row = database_.query("SELECT state, count(*) FROM jobs GROUP BY state"); row.next();) {
    const std::string state = row.text();
    counts[state] = row.integer();
  }
  return counts;
}

}  // namespace wt
