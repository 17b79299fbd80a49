#include "tuner/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace wt {
namespace {

constexpr const char* kClearLine = "\r\033[K";

}  // namespace

Progress::Progress(std::size_t problems)
    : total_(static_cast<double>(problems)), is_terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (is_terminal_) static_cast<void>(std::fputs(kClearLine, stderr));
}

void Progress::advance(double share, const std::string& status) {
  const std::lock_guard lock(mutex_);
  done_ += share;
  const auto now = Clock::now();
  if (done_ <= 0 || now - shown_ < std::chrono::milliseconds(is_terminal_ ? 100 : 2000)) return;
  shown_ = now;
  const auto left =
      static_cast<int>(std::chrono::duration<double>(now - start_).count() * std::max(total_ - done_, 0.) / done_);
  const std::string line =
      fmt::format("{:3.0f}%  {}:{:02} left  {}", 100 * done_ / total_, left / 60, left % 60, status);
  // Wrapping is turned off for the line, or a narrow terminal would keep every version of it.
  fmt::print(stderr, "{}", is_terminal_ ? fmt::format("{}\033[?7l{}\033[?7h", kClearLine, line) : line + "\n");
}

void Progress::skip() {
  const std::lock_guard lock(mutex_);
  --total_;
}

}  // namespace wt
