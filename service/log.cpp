#include "service/log.hpp"

#include <array>
#include <cstdio>
#include <ctime>

namespace wt {

void log_line(std::string_view text) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> stamp{};
  static_cast<void>(std::strftime(stamp.data(), stamp.size(), "%FT%TZ", gmtime_r(&now, &parts)));
  // A log that cannot be written must not stop the service.
  static_cast<void>(std::fputs(fmt::format("{} {}\n", stamp.data(), text).c_str(), stderr));
}

void Trouble::set(const std::string& text) {
  if (text != text_) log_line(text.empty() ? "Recovered." : text + "; trying again");
  text_ = text;
}

}  // namespace wt
