#include "base/hash.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

namespace wt {

std::uint64_t hash_bytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::uint64_t hash_numbers(std::span<const std::int64_t> numbers) {
  return XXH3_64bits(numbers.data(), numbers.size_bytes());
}

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", hash_bytes(bytes)); }

}  // namespace wt
