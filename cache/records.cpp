#include "cache/records.hpp"

#include <zlib.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::array kOrigins{"predicted", "shipped", "measured"};
constexpr std::array kOutcomes{"ok", "wrong", "fault", "timeout", "no_compile", "no_launch"};
constexpr std::size_t kMaxCubinBytes = 256 << 20;

template <class Enum>
Enum parse_name(const char* what, const auto& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) reject("{} must be one of {}, not {}", what, fmt::join(names, ", "), quote(name));
  return static_cast<Enum>(found - names.begin());
}

std::string checksum_of(const PackedCubin& packed) {
  return digest(fmt::format("{} {} {}", packed.cubin.key, packed.size, digest(packed.cubin.image)));
}

}  // namespace

const char* name_of(Origin origin) { return kOrigins[static_cast<std::size_t>(origin)]; }
const char* name_of(Outcome outcome) { return kOutcomes[static_cast<std::size_t>(outcome)]; }
Origin parse_origin(std::string_view name) { return parse_name<Origin>("origin", kOrigins, name); }
Outcome parse_outcome(std::string_view name) { return parse_name<Outcome>("outcome", kOutcomes, name); }

PackedCubin PackedCubin::pack(Cubin cubin) {
  const std::string image = std::move(cubin.image);
  uLongf size = compressBound(image.size());
  cubin.image.assign(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(cubin.image.data()), &size, reinterpret_cast<const Bytef*>(image.data()),
               image.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  cubin.image.resize(size);
  PackedCubin packed{image.size(), "", std::move(cubin)};
  packed.checksum = checksum_of(packed);
  return packed;
}

bool PackedCubin::is_intact() const { return size <= kMaxCubinBytes && checksum == checksum_of(*this); }

Cubin PackedCubin::unpack() const {
  Cubin result{cubin.key, cubin.compiler, std::string(size, '\0'), cubin.log};
  uLongf unpacked = size;
  if (uncompress(reinterpret_cast<Bytef*>(result.image.data()), &unpacked,
                 reinterpret_cast<const Bytef*>(cubin.image.data()), cubin.image.size()) != Z_OK) {
    fail(ErrorKind::kStorage, "the cubin {} is damaged", cubin.key);
  }
  return result;
}

}  // namespace wt
