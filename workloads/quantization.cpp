#include "workloads/quantization.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <regex>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxPatternBytes = 512;
constexpr int kMaxRegexes = 256;

bool is_regex(const std::string& pattern) { return pattern.starts_with("re:"); }

// A regular expression after "re:", a glob, or a run of whole components of the module's path.
std::function<bool(const std::string&)> matcher(const std::string& pattern) {
  if (pattern.size() > kMaxPatternBytes) reject("{} is longer than {} bytes", quote(pattern), kMaxPatternBytes);
  if (is_regex(pattern)) {
    try {
      // libstdc++'s default matcher backtracks, which can take exponential time.
      const std::regex expression(pattern.substr(3), std::regex::ECMAScript | std::regex_constants::__polynomial);
      return [expression](const std::string& module) {
        return std::regex_search(module, expression, std::regex_constants::match_continuous);
      };
    } catch (const std::regex_error&) {
      reject("{} is no regular expression that warptune reads", quote(pattern));
    }
  }
  if (pattern.find('*') != std::string::npos) {
    return [pattern](const std::string& module) { return fnmatch(pattern.c_str(), module.c_str(), 0) == 0; };
  }
  return [dotted = "." + pattern + "."](const std::string& module) {
    return ("." + module + ".").find(dotted) != std::string::npos;
  };
}

Quantization with_blocks(const ModelConfig& config, const std::string& key) {
  const auto block = config.counts(key);
  if (block.size() != 2 || block[0] == 0 || block[1] == 0) reject("{} must be two sizes, such as [128, 128]", key);
  return {Scales::kBlock, block[0], block[1]};
}

std::optional<Quantization> compressed_tensors(const ModelConfig& declaration) {
  const auto groups = declaration.section("config_groups");
  const auto schemes = groups ? groups->sections() : std::vector<ModelConfig>();
  if (schemes.size() != 1 || schemes[0].words("targets") != std::vector<std::string>{"Linear"}) return std::nullopt;
  const auto weights = schemes[0].section("weights");
  const auto inputs = schemes[0].section("input_activations");
  const auto is_fp8 = [](const ModelConfig& side) {
    return side.word("type") == "float" && side.count("num_bits") == 8;
  };
  if (!weights || !inputs || !is_fp8(*weights) || !is_fp8(*inputs)) return std::nullopt;
  if (weights->word("strategy") == "block") return with_blocks(*weights, "block_structure");
  if (weights->word("strategy") == "group") return std::nullopt;
  const bool per_tensor = weights->word("strategy") == "tensor" && inputs->word("strategy") == "tensor";
  return Quantization{per_tensor ? Scales::kTensor : Scales::kRow};
}

std::optional<Quantization> scheme_of(const ModelConfig& declaration) {
  const std::string name = quantization_name(declaration);
  if (declaration.has("quant_algo")) {
    if (name == "fp8") return Quantization{Scales::kTensor};
    if (name == "fp8_per_channel_per_token") return Quantization{Scales::kRow};
    return std::nullopt;
  }
  if (name == "compressed-tensors") return compressed_tensors(declaration);
  if (name == "fbgemm_fp8") return Quantization{Scales::kRow};
  if (name != "fp8") return std::nullopt;
  if (declaration.has("weight_block_size")) return with_blocks(declaration, "weight_block_size");
  return Quantization{declaration.word("activation_scheme") == "static" ? Scales::kTensor : Scales::kRow};
}

}  // namespace

bool Quantization::covers(const std::string& module) const {
  // A multimodal checkpoint keeps its language model under one of two prefixes.
  std::vector<std::string> spellings{module, "language_model." + module};
  if (module.starts_with("model.")) spellings.push_back("model.language_model" + module.substr(module.find('.')));
  return std::ranges::none_of(
      exclusions, [&](const auto& excludes) { return std::ranges::any_of(spellings, std::cref(excludes)); });
}

std::optional<Quantization> read_fp8_quantization(const ModelConfig& declaration) {
  std::optional<Quantization> quantization = scheme_of(declaration);
  if (!quantization) return std::nullopt;
  for (const char* key : {"modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules"}) {
    const std::vector<std::string> patterns = declaration.words(key);
    if (std::ranges::count_if(patterns, is_regex) > kMaxRegexes)
      reject("{} has more than {} regular expressions", key, kMaxRegexes);
    std::ranges::transform(patterns, std::back_inserter(quantization->exclusions), matcher);
  }
  return quantization;
}

std::string quantization_name(const ModelConfig& declaration) {
  return lower(declaration.word(declaration.has("quant_algo") ? "quant_algo" : "quant_method"));
}

}  // namespace wt
