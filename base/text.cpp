#include "base/text.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::size_t kMaxAssignments = 64;

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start < text.size();) {
    // Looking for one letter is several times faster.
    const std::size_t found =
        separators.size() == 1 ? text.find(separators[0], start) : text.find_first_of(separators, start);
    const std::size_t end = std::min(found, text.size());
    if (end > start) pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && (text[0] < '0' || text[0] > '9') &&
         lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") == std::string::npos;
}

std::optional<std::int64_t> parse_integer(std::string_view text) { return parse_whole<std::int64_t>(text); }
std::optional<double> parse_real(std::string_view text) { return parse_whole<double>(text); }

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::vector<Assignment> parse_assignments(std::string_view text) {
  const auto words = split(text, kSpaces);
  if (words.size() > kMaxAssignments) reject("more than {} settings in {}", kMaxAssignments, quote(text));
  std::vector<Assignment> assignments;
  assignments.reserve(words.size());
  for (const std::string_view word : words) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string_view::npos || equals + 1 == word.size()) {
      reject("expected NAME=VALUE, not {}", quote(word));
    }
    const std::string_view name = word.substr(0, equals);
    if (index_of(assignments, name)) reject("{} is given twice", quote(name));
    assignments.push_back({name, word.substr(equals + 1)});
  }
  return assignments;
}

}  // namespace wt
