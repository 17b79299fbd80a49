#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <vector>

namespace wt {

// One of several processes or threads that work together, and its way of talking to the others. Every rank must make
// the same calls in the same order.
struct Ranks {
  int rank = 0;
  int count = 1;
  // Gives each rank's bytes, in rank order.
  std::function<std::vector<std::string>(const std::string&)> all_gather;

  template <class Plain>
  [[nodiscard]] std::vector<Plain> gather(const Plain& own) const {
    static_assert(std::is_trivially_copyable_v<Plain>);
    const std::vector<std::string> parts = gather_equal({reinterpret_cast<const char*>(&own), sizeof own});
    std::vector<Plain> all(parts.size());
    for (std::size_t i = 0; i < all.size(); ++i) std::memcpy(static_cast<void*>(&all[i]), parts[i].data(), sizeof own);
    return all;
  }

  void meet() const { static_cast<void>(gather('\0')); }

  // Runs `action` here. Gives every rank the same answer: the first rank's error that there is, or nothing.
  [[nodiscard]] std::string attempt(const std::function<void()>& action) const;
  // The same, but throws that error.
  void demand(const std::function<void()>& action) const;

 private:
  [[nodiscard]] std::vector<std::string> gather_equal(const std::string& own) const;
};

// Runs each rank on a thread of this process. If one throws, so does the others' next gather, and then this.
void run_ranks_in_threads(int count, const std::function<void(const Ranks&)>& work);

}  // namespace wt
