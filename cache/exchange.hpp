#pragma once

#include "cache/records.hpp"

// Winners as text. These formats hold configs and never code; docs/cache.md describes them.
namespace wt {

std::string to_csv(const std::vector<Winner>& winners);
std::string to_json(const std::vector<Winner>& winners);
std::string to_header(const std::vector<Winner>& winners, std::string_view name);

// Reads what to_csv or to_json wrote. Nothing is yet checked against an operation.
std::vector<Winner> parse_winners(std::string_view text);

// Measurements that come with warptune.
const std::vector<Winner>& shipped_winners();

}  // namespace wt
