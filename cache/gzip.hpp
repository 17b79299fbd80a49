#pragma once

#include <string>
#include <string_view>

namespace wt {

bool is_gzip(std::string_view bytes);
std::string gzip(std::string_view text);

// Refuses what would unpack to more than `max_bytes`.
std::string gunzip(std::string_view bytes, std::size_t max_bytes);

}  // namespace wt
