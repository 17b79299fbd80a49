#include <algorithm>

#include "base/text.hpp"
#include "kernels/manifest/sections.hpp"

// A derived manifest adds definitions after the inherited ones that read them, so their order in the file cannot count.
namespace wt {
namespace {

std::vector<std::string> unknown_words(const ManifestNode& entry, const Scope& scope) {
  const std::string text = entry.is_string() ? entry.string() : "";
  std::vector<std::string> words;
  for (const std::string_view word : split(text, " \t\r\n()+-*/%<>=!&|?:,")) {
    if (!scope.contains(word)) words.emplace_back(word);
  }
  return words;
}

// The place of the first of `others` that `entry` reads.
std::optional<std::size_t> first_read(const ManifestNode& entry, const std::vector<ManifestNode>& others,
                                      const Scope& scope) {
  for (const std::string& word : unknown_words(entry, scope)) {
    const auto found = std::ranges::find(others, word, &ManifestNode::name);
    if (found != others.end()) return found - others.begin();
  }
  return std::nullopt;
}

}  // namespace

void read_definitions(std::vector<ManifestNode> pending, Scope& scope, std::vector<Definition>& definitions) {
  while (!pending.empty()) {
    std::size_t next = 0;
    for (std::size_t hops = 0; const auto earlier = first_read(pending[next], pending, scope); ++hops) {
      if (hops == pending.size()) pending[next].complain(pending[next].name() + " is defined by way of itself");
      next = *earlier;
    }
    const ManifestNode& entry = pending[next];
    definitions.push_back({entry.name(), entry.placed_formula(scope)});
    entry.declare_constant(scope, entry.name(), definitions.back().formula);
    pending.erase(pending.begin() + static_cast<std::ptrdiff_t>(next));
  }
}

std::vector<ManifestNode> take_tensor_readers(std::vector<ManifestNode>& entries, const Scope& scope) {
  std::vector<ManifestNode> taken;
  const auto reads_a_tensor = [&](const ManifestNode& entry) {
    const auto has_dot = [](const std::string& word) { return word.find('.') != std::string::npos; };
    return std::ranges::any_of(unknown_words(entry, scope), has_dot) || first_read(entry, taken, scope);
  };
  for (auto found = entries.end(); (found = std::ranges::find_if(entries, reads_a_tensor)) != entries.end();) {
    taken.push_back(*found);
    entries.erase(found);
  }
  return taken;
}

}  // namespace wt
