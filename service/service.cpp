#include "service/service.hpp"

#include "base/error.hpp"
#include "service/log.hpp"

namespace wt {
namespace {

// Problems of one run share their cubins and the start of CUDA.
constexpr std::size_t kJobsInBatch = 8;
constexpr std::chrono::seconds kRefreshInterval{1};

}  // namespace

Service::Service(ServiceSettings settings)
    : settings_(std::move(settings)),
      catalog_(settings_.operation_folders),
      shelf_(settings_.tune.folder / "table.db"),
      publisher_(settings_.cache, shelf_),
      queue_(settings_.tune.folder / "queue.db", settings_.queue_capacity) {}

void Service::step() {
  const auto now = std::chrono::steady_clock::now();
  try {
    if (now >= next_refresh_) {
      publisher_.refresh_if_written();
      next_refresh_ = now + kRefreshInterval;
    }
    if (batch_ && batch_->has_ended()) settle_batch();
    // A full search can be long, and goes on later from its saved measurements.
    if (batch_ && batch_->jobs()[0].pass == Pass::kFull && queue_.has_more_urgent()) batch_.reset();
    if (!batch_) start_batch();
    is_healthy_ = true;
  } catch (...) {
    is_healthy_ = false;
    throw;
  }
}

void Service::start_batch() {
  queue_.put_back_running();
  appraise_queue();
  std::vector<Job> jobs = queue_.take(kJobsInBatch);
  if (!jobs.empty()) batch_.emplace(settings_.tune, catalog_, std::move(jobs));
}

void Service::settle_batch() {
  publisher_.refresh();  // first, so that a job is never done before its winner is out
  const std::vector<std::string> errors = batch_->errors();
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const Job& job = batch_->jobs()[i];
    queue_.finish(job, errors[i]);
    const char* success = job.pass == Pass::kQuick ? "it has a first winner" : "done";
    log_line(fmt::format("Job {}, {} {}: {}.", job.id, job.op, job.problem, errors[i].empty() ? success : errors[i]));
  }
  batch_.reset();
}

// A new winner also serves the shapes near it, which then have less to gain.
void Service::appraise_queue() {
  const auto edition = publisher_.current();
  if (edition->version == appraised_version_) return;
  Appraiser appraiser(edition->table, settings_.target.gpu);
  queue_.appraise([&](const Job& job) {
    try {
      const Operation& operation = *catalog_.at(job.op).operation;
      return appraiser.saving_us(operation, parse_problem(operation, job.problem));
    } catch (const Error&) {
      return job.saving_us;  // its run will say what is wrong
    }
  });
  appraised_version_ = edition->version;
}

}  // namespace wt
