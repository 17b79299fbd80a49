#include "kernels/broken_copy.hpp"

#include <elf.h>

#include <array>
#include <cstdint>

namespace wt {
namespace {

template <class Plain>
Plain read_at(std::string_view image, std::size_t offset) {
  Plain value{};
  image.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

using Instruction = std::array<std::uint64_t, 2>;

// `LDGSTS [R7+UR0], desc[UR1][R2.64]` names one uniform register, and the descriptor is the pair after it. A pair must
// start at an even number.
bool is_broken_copy(const Instruction& words) { return (words[0] & 0xfff) == 0xdae && words[1] % 2 == 0; }

}  // namespace

bool has_broken_copy(std::string_view image) {
  const auto file = read_at<Elf64_Ehdr>(image, 0);
  for (std::size_t i = 0; i < file.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(image, file.e_shoff + i * file.e_shentsize);
    if ((section.sh_flags & SHF_EXECINSTR) == 0) continue;
    for (std::size_t at = 0; at < section.sh_size; at += sizeof(Instruction)) {
      if (is_broken_copy(read_at<Instruction>(image, section.sh_offset + at))) return true;
    }
  }
  return false;
}

}  // namespace wt
