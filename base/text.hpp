#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wt {

// The non-empty pieces between any of `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
std::string lower(std::string_view text);
bool is_identifier(std::string_view text);
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

// Someone else's text as it may stand in a one-line message: quoted, escaped and cut short.
std::string quote(std::string_view text);

struct Assignment {
  std::string_view name;
  std::string_view value;
};

// Reads "a=1 b=2". A name may appear once.
std::vector<Assignment> parse_assignments(std::string_view text);

// The place of the item called `name`.
template <class Items>
std::optional<std::size_t> index_of(const Items& items, std::string_view name) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].name == name) return i;
  }
  return std::nullopt;
}

template <class Items>
std::string names_of(const Items& items) {
  std::string names;
  for (const auto& item : items) names.append(names.empty() ? "" : ", ").append(item.name);
  return names;
}

}  // namespace wt
