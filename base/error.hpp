#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace wt {

// The numbers are those of warptune_status.
enum class ErrorKind { kInput = 1, kStorage = 2, kCuda = 3, kCompile = 4, kInternal = 5 };

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(kind, fmt::format(message, std::forward<Args>(args)...));
}

// For input that the caller can correct. It takes values, so that the checks on the launch path keep theirs in
// registers.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void reject(fmt::format_string<Args...> message, Args... args) {
  fail(ErrorKind::kInput, message, std::move(args)...);
}

// Runs `action`, and puts `context` before the message of any Error.
template <class Action>
auto in_context(std::string_view context, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", context, error.what());
  }
}

}  // namespace wt
