#pragma once

#include <fmt/format.h>

#include <string>

namespace wt {

// A line on stderr, with the time.
void log_line(std::string_view text);

// Logs a failure that repeats only once, and then its end.
class Trouble {
 public:
  template <class Action>
  bool attempt(Action&& action) {
    try {
      action();
      set("");
    } catch (const std::exception& error) {
      set(error.what());
    }
    return text_.empty();
  }

 private:
  void set(const std::string& text);

  std::string text_;
};

}  // namespace wt
