#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <thread>

namespace wt {

// A value that any thread may use with no lock, while one thread at a time replaces it.
template <class T>
class Swappable {
 public:
  explicit Swappable(std::unique_ptr<const T> value) { sides_[0].value = std::move(value); }

  template <class Action>
  auto use(Action&& action) const {
    for (;;) {
      const std::size_t side = current_;
      const Visit visit(sides_[side].users);
      // Either this sees a swap, or the swap sees the visit.
      if (current_ == side) return action(*sides_[side].value);
    }
  }

  // Waits for those who still use the old value, and destroys it.
  void replace(std::unique_ptr<const T> value) {
    const std::size_t old = current_;
    sides_[1 - old].value = std::move(value);
    current_ = 1 - old;
    while (sides_[old].users != 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
    sides_[old].value.reset();
  }

 private:
  class Visit {
   public:
    explicit Visit(std::atomic<int>& users) : users_(users) { ++users_; }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { --users_; }

   private:
    std::atomic<int>& users_;
  };

  struct Side {
    mutable std::atomic<int> users = 0;
    std::unique_ptr<const T> value;
  };

  std::array<Side, 2> sides_;
  std::atomic<std::size_t> current_ = 0;
};

}  // namespace wt
