#pragma once

#include <atomic>

#include "service/batch.hpp"
#include "service/publisher.hpp"
#include "service/submission.hpp"

namespace wt {

struct ServiceSettings {
  fs::path cache;
  std::vector<std::string> operation_folders;
  Target target;
  std::size_t queue_capacity = 0;
  TuneCommand tune;  // its folder also holds the queue and the tables
};

// Works through the queue, and publishes what it finds. One thread calls `step`; any may call the rest.
class Service {
 public:
  explicit Service(ServiceSettings settings);

  [[nodiscard]] const ServiceSettings& settings() const { return settings_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const Shelf& shelf() const { return shelf_; }
  [[nodiscard]] std::shared_ptr<const Edition> edition() const { return publisher_.current(); }
  Queue& queue() { return queue_; }

  // Does what is due, and does not wait. After a failure, it can be called again.
  void step();
  // Whether the last step succeeded.
  [[nodiscard]] bool is_healthy() const { return is_healthy_; }

 private:
  void start_batch();
  void settle_batch();
  void appraise_queue();

  ServiceSettings settings_;
  Catalog catalog_;
  Shelf shelf_;
  Publisher publisher_;
  Queue queue_;
  std::optional<Batch> batch_;
  std::string appraised_version_;
  std::chrono::steady_clock::time_point next_refresh_;
  std::atomic<bool> is_healthy_ = true;
};

}  // namespace wt
