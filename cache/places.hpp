#pragma once

#include <span>

#include "cache/database.hpp"
#include "cache/records.hpp"

namespace wt {

// Beside the winners near its shape, a call weighs a sample of each GPU's: one winner each of so many configs. The
// least lots are drawn, so an index finds the sample without reading the rest.
inline constexpr std::size_t kSampledConfigs = 192;

// Which of these winners, all of one operation and option set, are in their GPU's sample.
std::vector<bool> draw_sample(std::span<const Winner* const> winners);

// Where a problem stands in the order that lookup searches.
struct Place {
  // `roles` has a letter for each dimension, as `roles_text` gives them.
  Place(std::string_view op, std::string_view revision, std::string_view roles, std::string_view problem);

  std::int64_t kind;   // a hash of the operation, its revision and the options
  std::string family;  // the exact dimensions, as bytes that sort as the numbers do
  std::string size;    // the nearest ones
};

std::string roles_text(const Operation& operation);

// Fills the columns that the indexes of winners are made of. Only the operation's current revision gets places.
void place_winner(const Database& database, const Winner& winner);

}  // namespace wt
