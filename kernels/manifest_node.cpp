#include "kernels/manifest_node.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace wt {

const toml::table& ManifestNode::table() const {
  if (!is_table()) expected("a table");
  return *node_->as_table();
}

ManifestNode ManifestNode::operator[](const std::string& key) const {
  return {node_ != nullptr ? table().get(key) : nullptr, key, *place_};
}

std::vector<ManifestNode> ManifestNode::entries(std::size_t most) const {
  std::vector<ManifestNode> entries;
  if (node_ == nullptr) return entries;
  if (table().size() > most) expected(fmt::format("a table of at most {} entries", most));
  for (const auto& [key, value] : table()) entries.emplace_back(&value, std::string(key.str()), *node_);
  std::ranges::sort(entries, [](const ManifestNode& a, const ManifestNode& b) {
    return a.place_->source().begin < b.place_->source().begin;
  });
  return entries;
}

std::vector<ManifestNode> ManifestNode::items(std::size_t most) const {
  std::vector<ManifestNode> items;
  if (node_ == nullptr) return items;
  if (!node_->is_array() || node_->as_array()->size() > most) expected(fmt::format("a list of at most {} items", most));
  for (const toml::node& item : *node_->as_array()) items.emplace_back(&item, name_, *node_);
  return items;
}

void ManifestNode::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : table()) {
    if (std::ranges::find(keys, key.str()) != keys.end()) continue;
    (*this)[std::string(key.str())].complain(
        fmt::format("unknown key {}; known: {}", quote(key.str()), fmt::join(keys, ", ")));
  }
}

std::string ManifestNode::string() const {
  if (!is_string()) expected("a string");
  return node_->as_string()->get();
}

std::int64_t ManifestNode::integer(std::int64_t least, std::int64_t most) const {
  const auto value = node_ != nullptr ? node_->value_exact<std::int64_t>() : std::nullopt;
  if (!value || *value < least || *value > most) expected(fmt::format("an integer from {} to {}", least, most));
  return *value;
}

double ManifestNode::real() const {
  const auto value = node_ != nullptr ? node_->value<double>() : std::nullopt;
  if (!value || !std::isfinite(*value)) expected("a finite number");
  return *value;
}

bool ManifestNode::flag() const {
  if (node_ != nullptr && !is_boolean()) expected("true or false");
  return node_ != nullptr && node_->as_boolean()->get();
}

int ManifestNode::one_of(std::initializer_list<std::string_view> words) const {
  if (node_ == nullptr) return 0;
  const auto* found = std::ranges::find(words, string());
  if (found == words.end()) expected(fmt::format("one of {}", fmt::join(words, ", ")));
  return static_cast<int>(found - words.begin());
}

Formula ManifestNode::formula(const Scope& scope, std::optional<std::int64_t> if_absent) const {
  if (node_ == nullptr && if_absent) return Formula(*if_absent);
  if (is_boolean()) return Formula(flag() ? 1 : 0);
  if (node_ != nullptr && node_->is_integer()) return Formula(node_->as_integer()->get());
  if (!is_string()) expected("a formula");
  return blamed_for([&] { return parse_formula(string(), scope); });
}

Formula ManifestNode::placed_formula(const Scope& scope, std::optional<std::int64_t> if_absent) const {
  Formula result = formula(scope, if_absent);
  result.set_text(fmt::format("{}: {}", line(), result.text()));
  return result;
}

std::vector<Constraint> ManifestNode::constraints(const Scope& scope) const {
  std::vector<Constraint> constraints;
  for (const ManifestNode& item : items(64)) {
    if (item.is_table()) {
      item.allow_only({"that", "because"});
      constraints.push_back({item["that"].placed_formula(scope), item["because"].string()});
    } else {
      constraints.push_back({item.placed_formula(scope), "it needs " + item.string()});
    }
  }
  return constraints;
}

std::string ManifestNode::line() const { return fmt::format("{}:{}", kManifestFile, place_->source().begin.line); }

void ManifestNode::complain(std::string_view message) const {
  const toml::source_region& region = place_->source();
  reject("{}:{}: {}", region.path ? *region.path : kManifestFile, region.begin.line, message);
}

void ManifestNode::expected(std::string_view what) const {
  complain(fmt::format("{} {} {}", quote(name_), node_ != nullptr ? "must be" : "is missing; give", what));
}

}  // namespace wt
