#pragma once

#include <chrono>
#include <mutex>
#include <string>

namespace wt {

// A line on stderr with the share of the run that is done, and the time left. A terminal gets it rewritten in place.
class Progress {
 public:
  explicit Progress(std::size_t problems);
  ~Progress();

  // `share` is the part of one problem that has just been done.
  void advance(double share, const std::string& status);
  // For a problem that took no time, and so says nothing about the others.
  void skip();

 private:
  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  double total_;
  double done_ = 0;
  bool is_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace wt
