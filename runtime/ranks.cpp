#include "runtime/ranks.hpp"

#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/error.hpp"

namespace wt {
namespace {

class Meeting {
 public:
  explicit Meeting(int count) : arriving_(count) {}

  std::vector<std::string> gather(int rank, const std::string& bytes) {
    std::unique_lock lock(mutex_);
    const std::size_t round = arrivals_ / arriving_.size();
    arriving_[rank] = bytes;
    if (++arrivals_ % arriving_.size() == 0) {
      complete_ = arriving_;
      changed_.notify_all();
    }
    const auto is_complete = [&] { return arrivals_ / arriving_.size() > round; };
    changed_.wait(lock, [&] { return is_complete() || failure_; });
    if (!is_complete()) fail(ErrorKind::kInternal, "another rank has failed");
    return complete_;
  }

  void abandon() {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    changed_.notify_all();
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> arriving_, complete_;
  std::size_t arrivals_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

std::vector<std::string> Ranks::gather_equal(const std::string& own) const {
  std::vector<std::string> all = all_gather(own);
  for (std::size_t other = 0; other < all.size(); ++other) {
    if (all[other].size() != own.size()) reject("ranks {} and {} are not doing the same thing", rank, other);
  }
  return all;
}

std::string Ranks::attempt(const std::function<void()>& action) const {
  std::array<char, 400> message{};
  try {
    action();
  } catch (const Error& error) {
    fmt::format_to_n(message.data(), message.size() - 1, "rank {}: {}", rank, error.what());
  }
  for (const auto& one : gather(message)) {
    if (one[0] != '\0') return one.data();
  }
  return "";
}

void Ranks::demand(const std::function<void()>& action) const {
  if (const std::string message = attempt(action); !message.empty()) fail(ErrorKind::kCuda, "{}", message);
}

void run_ranks_in_threads(int count, const std::function<void(const Ranks&)>& work) {
  Meeting meeting(count);
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int rank = 0; rank < count; ++rank) {
      threads.emplace_back([&, rank] {
        try {
          work({rank, count, [&](const std::string& bytes) { return meeting.gather(rank, bytes); }});
        } catch (...) {
          meeting.abandon();
        }
      });
    }
  }
  meeting.rethrow();
}

}  // namespace wt
