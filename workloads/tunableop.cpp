#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "workloads/gemm_call.hpp"
#include "workloads/shape_file.hpp"

namespace wt {
namespace {

using Words = std::vector<std::string_view>;

// Of "Float8_e4m3fn_Float8_e4m3fn_BFloat16", where an 8-bit type's name holds the separator.
std::vector<std::string> dtypes_in(std::string_view text) {
  std::vector<std::string> names;
  for (const std::string_view word : split(text, "_")) {
    if (!names.empty() && names.back() == "Float8") {
      names.back().append("_").append(word);
    } else {
      names.emplace_back(word);
    }
  }
  std::ranges::transform(names, names.begin(), dtype_name);
  return names;
}

std::optional<std::string_view> word_after(const Words& words, std::string_view key) {
  const auto found = std::ranges::find(words, key);
  return words.end() - found > 1 ? std::optional(found[1]) : std::nullopt;
}

// "tn_2304_50_768_ld_768_768_2304": BLAS's column-major m, n and k. So its A is our w, and its m is our n.
GemmCall read_signature(std::string_view signature) {
  const Words words = split(signature, "_");
  const auto malformed = [&] { reject("{} is no signature such as tn_4096_16_8192", quote(signature)); };
  const auto size = [&](std::string_view word) {
    const auto number = parse_integer(word);
    if (!number) malformed();
    return number.value_or(0);
  };
  const std::string layout = words.size() >= 4 ? lower(words[0]) : "";
  if (layout.size() != 2 || layout.find_first_not_of("ntc") != std::string::npos) malformed();
  const auto bias = word_after(words, "bias");
  return {.m = size(words[2]),
          .n = size(words[1]),
          .k = size(words[3]),
          .scales = word_after(words, "rw") == "1" ? Scales::kRow : Scales::kTensor,
          .bias = bias && bias != "None",
          .x_is_k_major = layout[1] == 'n',
          .w_is_k_major = layout[0] != 'n',
          .batches = size(word_after(words, "B").value_or("1"))};
}

// "GemmAndBiasTunableOp_Half_TN,SIGNATURE", and in a results file the winner and its time.
void add_row(Workload& workload, std::string_view line, const Caller& caller) {
  constexpr std::string_view kMark = "TunableOp_";
  const Words cells = split(line, ",;\t\" ");
  if (cells.empty() || cells[0] == "Validator") return;
  const std::size_t mark = cells[0].find(kMark);
  if (mark == std::string_view::npos) return workload.skip("it names no TunableOp", caller);
  const std::string_view kind = cells[0].substr(0, mark);
  if (std::ranges::count(Words{"Gemm", "GemmAndBias", "GemmStridedBatched", "ScaledGemm"}, kind) == 0) {
    return workload.skip(fmt::format("no operation does {}", quote(kind)), caller);
  }

  GemmCall call = read_signature(cells.size() > 1 ? cells[1] : "");
  call.bias |= kind == "GemmAndBias";
  const std::string_view types_and_layout = cells[0].substr(mark + kMark.size());
  const auto dtypes = dtypes_in(types_and_layout.substr(0, types_and_layout.rfind('_')));
  if (dtypes.empty()) reject("{} names no dtype", quote(cells[0]));
  if (dtypes.size() > 1 && dtypes[0] != dtypes[1]) return workload.skip(kMixedInputs, caller);
  call.dtype = dtypes[0];
  if (dtypes.size() > 2) call.out = dtypes[2];
  add_gemm(workload, call, caller);
}

}  // namespace

void add_tunableop(Workload& workload, std::string_view text) {
  for_each_line(text, [&](std::string_view line, const Caller& caller) { add_row(workload, line, caller); });
}

}  // namespace wt
