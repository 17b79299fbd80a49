#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace wt {

std::uint64_t hash_bytes(std::string_view bytes);
std::uint64_t hash_numbers(std::span<const std::int64_t> numbers);

// 16 hex digits that stand for `bytes` in files and keys.
std::string digest(std::string_view bytes);

}  // namespace wt
