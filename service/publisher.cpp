#include "service/publisher.hpp"

#include "base/error.hpp"
#include "service/log.hpp"

namespace wt {

Publisher::Publisher(fs::path cache, const Shelf& shelf) : cache_(std::move(cache)), shelf_(shelf) { refresh(); }

std::shared_ptr<const Edition> Publisher::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

void Publisher::refresh() {
  const Cache cache(cache_, Cache::Mode::kWrite);
  const auto written = fs::last_write_time(cache_);
  auto next = std::make_shared<Edition>(Edition{cache.read_table()});
  next->version = version_of(next->table);
  if (!current_ || current_->version != next->version) {
    shelf_.add(next->table, next->version);
    shelf_.make_current(next->version);
    next->bytes = shelf_.bytes_of(next->version);
    log_line(fmt::format("Published table {}.", next->version));
    const std::lock_guard lock(mutex_);
    current_ = std::move(next);
  }
  // File times are coarse, so one that is this recent may not yet show the last write.
  const bool is_settled = fs::file_time_type::clock::now() - written > std::chrono::seconds(2);
  written_ = is_settled ? written : fs::file_time_type::min();
}

void Publisher::refresh_if_written() {
  if (fs::last_write_time(cache_) != written_) refresh();
}

}  // namespace wt
