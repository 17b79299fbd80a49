#pragma once

#include "service/catalog.hpp"
#include "service/child_process.hpp"
#include "service/queue.hpp"

namespace wt {

struct TuneCommand {
  fs::path program;
  std::vector<std::string> flags;
  std::vector<std::string> quick_flags;
  std::vector<std::string> full_flags;
  fs::path folder;  // for a run's files
};

// One run of `warptune tune`, for jobs of one operation and one pass. As a process of its own, it cannot take the
// service down, and it leaves nothing on the GPU when it ends.
class Batch {
 public:
  Batch(const TuneCommand& command, const Catalog& catalog, std::vector<Job> jobs);

  [[nodiscard]] const std::vector<Job>& jobs() const { return jobs_; }
  bool has_ended() { return !process_ || process_->status(); }
  // Once it has ended: for each job, why it has no winner, or nothing.
  std::vector<std::string> errors();

 private:
  [[nodiscard]] std::string last_words();

  std::vector<Job> jobs_;
  fs::path results_;
  fs::path log_;
  std::string refusal_;
  std::optional<ChildProcess> process_;
};

}  // namespace wt
