#pragma once

#include <nlohmann/json.hpp>

#include "cache/records.hpp"

namespace wt {

using Json = nlohmann::ordered_json;

// Refuses deep nesting, and throws only Error.
Json parse_json(std::string_view text);
std::string json_text(const Json& json);

// "m=16 dtype=fp8" as {"m": 16, "dtype": "fp8"}.
Json assignments_json(std::string_view text);

Json winner_json(const Winner& winner);

}  // namespace wt
