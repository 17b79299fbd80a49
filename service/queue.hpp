#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "cache/database.hpp"

namespace wt {

inline constexpr std::array kJobStates{"queued", "running", "done", "failed"};

// A problem is tuned twice: briefly, so that a winner is out in seconds, and later with the full budget.
enum class Pass { kQuick, kFull };

struct Job {
  std::int64_t id = 0;
  std::string op;
  std::string problem;
  std::int64_t calls = 0;
  double saving_us = 0;  // that tuning should take off one call
  std::string state = "queued";
  Pass pass = Pass::kQuick;
  std::int64_t failures = 0;
  std::string error;

  [[nodiscard]] double worth_us() const { return static_cast<double>(calls) * saving_us; }
};

struct QueueFull : std::runtime_error {
  using runtime_error::runtime_error;
};

// Jobs in a SQLite file, one for each problem. A change is on the disk when its call returns. Any thread may use it.
class Queue {
 public:
  // Jobs that were running go back in line.
  Queue(const fs::path& path, std::size_t capacity);

  // Adds all of the requests or none, and returns their jobs. A known problem gains the calls. A request that saves
  // nothing is done already.
  std::vector<Job> submit(const std::vector<Job>& requests);

  // Marks the worthiest job as running, with up to `most` - 1 that can share its run.
  std::vector<Job> take(std::size_t most);
  // Whether a waiting job is worth clearly more than all that are running.
  [[nodiscard]] bool has_more_urgent() const;
  // With no error, the job goes on to its next pass or is done. With one, it gets three tries.
  void finish(const Job& job, const std::string& error);
  void put_back_running();

  // Asks again what each job that waits for its first pass would save.
  void appraise(const std::function<double(const Job&)>& saving_us);

  [[nodiscard]] std::optional<Job> find(std::int64_t id) const;
  // Running jobs, then waiting ones in their order, then the latest finished ones. An empty `state` is any.
  [[nodiscard]] std::vector<Job> list(const std::string& state, std::size_t most) const;
  [[nodiscard]] std::map<std::string, std::int64_t> counts() const;

 private:
  template <class... Arguments>
  std::vector<Job> select(std::string_view clauses, const Arguments&... arguments) const;
  Job submit_one(const Job& request);
  [[nodiscard]] std::size_t length() const;

  mutable std::mutex mutex_;
  Database database_;
  std::size_t capacity_;
};

}  // namespace wt
