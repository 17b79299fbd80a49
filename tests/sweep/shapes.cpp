#include "tests/sweep/shapes.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt::test {
namespace {

// The greatest sizes, where those that follow from the examples would not do. `8*a` is a multiple of the size `a`, and
// `a` alone is at most that. A name that ends in `?` takes its default half of the time. Ranges also serve
// operations whose names start with theirs, such as a copy that is being edited.
const std::map<std::string_view, std::string_view> kRanges{
    {"block_mean", "batch=4 heads=16 dim=1100 block=600 seq=300*block"},
    {"decode_attention", "batch=600 seq=20000 kv_heads=12 heads=72*kv_heads selected?=kv_heads page_size?=300"},
    {"grouped_gemm", "m=8192 n=8192 k=8192 groups=300"},
    {"moe_combine", "tokens=20000 hidden=9000 topk=40 rows?=4000 last?=64 first?=8"},
    {"moe_scatter", "tokens=20000 hidden=9000 topk=40 rows?=4000 last?=64 first?=8"},
    {"moe_sort", "tokens=10000 topk=16 experts=3000"},
    {"quantize_fp8", "m=9000 k=200000"},
    {"sparse_mlp", "m=600 hidden=9000 neurons=20000 selected=neurons"},
    {"sparse_out_projection", "m=600 hidden=9000 heads=80 dim=300 selected=heads"},
    {"sparse_qkv_projection", "m=600 hidden=9000 heads=80 dim=300 selected=heads"},
    {"topk_mask", "rows=9000 n=300000 k=n"}};

std::string ranges_of(const Operation& operation) {
  for (const auto& [name, known] : kRanges) {
    if (operation.name.starts_with(name)) return std::string(known);
  }
  std::string ranges;
  for (const Dimension& dimension : operation.dimensions) {
    if (dimension.default_value) continue;
    const std::int64_t most = dimension.example * (dimension.lookup == LookupRole::kNearest ? 64 : 4);
    ranges += fmt::format("{}={} ", dimension.name, std::min(most, dimension.max));
  }
  return ranges;
}

// The greater of two tries, since small shapes are never short of room.
std::int64_t draw_size(std::int64_t most, bool is_round, Dice& dice) {
  if (most == 0 || dice.one_in(60)) return 0;
  const auto bits = std::bit_width(static_cast<std::uint64_t>(most));
  const std::int64_t least = std::int64_t{1} << std::max(dice.below(bits), dice.below(bits));
  std::int64_t size = least + dice.below(std::min(least, most - least + 1));
  if (is_round || dice.one_in(3)) {
    const std::int64_t grain = std::min<std::int64_t>(least, dice.pick(std::array{16, 16, 64, 128}));
    size = size / grain * grain + (is_round ? 0 : dice.below(3) - 1);
  }
  return std::clamp<std::int64_t>(size, 1, most);
}

}  // namespace

std::string draw_options(const Operation& operation, Dice& dice) {
  // One rank, since a sanitizer runs one kernel at a time and so no rank could wait for another.
  std::string text = operation.collective ? "ranks=1 topology=shared_gpu nccl=absent " : "";
  const std::size_t own = operation.options.size() - (operation.collective ? 3 : 0);
  for (std::size_t i = 0; i < own; ++i) {
    const Option& option = operation.options[i];
    if (i == 0 || !dice.one_in(3)) text += fmt::format("{}={} ", option.name, dice.pick(option.choices).name);
  }
  return text;
}

std::string draw_sizes(const Operation& operation, Dice& dice) {
  const std::string ranges = ranges_of(operation);
  std::map<std::string_view, std::int64_t> sizes;
  std::string text;
  for (auto [name, range] : parse_assignments(ranges)) {
    if (name.ends_with('?')) {
      if (dice.one_in(2)) continue;
      name.remove_suffix(1);
    }
    const auto factors = split(range, "*");
    const auto most = parse_integer(factors[0]);
    sizes[name] = draw_size(most ? *most : sizes.at(factors[0]), dice.one_in(2), dice);
    if (factors.size() > 1) sizes[name] *= sizes.at(factors[1]);
    text += fmt::format("{}={} ", name, sizes[name]);
  }
  return text;
}

}  // namespace wt::test
