#include "kernels/manifest/node.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace wt {

namespace {

std::vector<std::string> keys_in_file_order(const toml::table& table) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : table) keys.emplace_back(key.str());
  std::ranges::sort(keys, {}, [&](const std::string& key) {
    const toml::source_position start = table.get(key)->source().begin;
    return std::pair(start.line, start.column);
  });
  return keys;
}

}  // namespace

ManifestNode::ManifestNode(std::vector<Layer> layers, std::string name, Layer parent)
    : layers_(std::move(layers)),
      node_(layers_.empty() ? nullptr : layers_.back().node),
      name_(std::move(name)),
      place_(layers_.empty() ? parent : layers_.back()) {}

ManifestNode::ManifestNode(const std::vector<Manifest>& manifests)
    : node_(&manifests[0].document), name_(kManifestFile), place_{node_, false} {
  for (std::size_t i = manifests.size(); i-- > 0;) layers_.push_back({&manifests[i].document, i > 0});
}

ManifestNode ManifestNode::operator[](const std::string& key) const {
  if (node_ != nullptr && !is_table()) expected("a table");
  std::vector<Layer> found;
  for (const auto& [table, is_inherited] : layers_) {
    const toml::node* value = table->as_table()->get(key);
    if (value == nullptr) continue;
    const toml::node* old = found.empty() ? nullptr : found.back().node;
    const bool removes = old != nullptr && value->value_exact<bool>() == false &&
                         (!old->is_value() || name_ == "define" || name_ == "dimensions" || key == "example");
    if (old != nullptr && (old->is_value() || old->type() != value->type())) found.clear();
    if (!removes) found.push_back({value, is_inherited});
  }
  return {std::move(found), key, place_};
}

// Inherited keys keep their order. A new one goes before the next inherited one that its table names, or else last.
std::vector<std::string> ManifestNode::keys() const {
  if (!is_table()) expected("a table");
  std::vector<std::string> merged;
  for (const Layer& layer : layers_) {
    std::vector<std::string> waiting;
    for (std::string& key : keys_in_file_order(*layer.node->as_table())) {
      const auto inherited = std::ranges::find(merged, key);
      if (inherited == merged.end()) {
        waiting.push_back(std::move(key));
      } else {
        merged.insert(inherited, waiting.begin(), waiting.end());
        waiting.clear();
      }
    }
    merged.insert(merged.end(), waiting.begin(), waiting.end());
  }
  if (layers_.size() > 1) std::erase_if(merged, [&](const std::string& key) { return !(*this)[key]; });
  return merged;
}

std::vector<ManifestNode> ManifestNode::entries(std::size_t most) const {
  std::vector<ManifestNode> entries;
  if (node_ == nullptr) return entries;
  for (const std::string& key : keys()) entries.push_back((*this)[key]);
  if (entries.size() > most) expected(fmt::format("a table of at most {} entries", most));
  return entries;
}

std::vector<ManifestNode> ManifestNode::items(std::size_t most) const {
  std::vector<ManifestNode> items;
  if (node_ == nullptr) return items;
  if (node_->is_array()) {
    for (const toml::node& item : *node_->as_array()) {
      if (item.value_exact<std::string_view>() != kInheritedItems) {
        items.push_back({{{&item, place_.is_inherited}}, name_, place_});
        continue;
      }
      for (ManifestNode& old : ManifestNode({layers_.begin(), layers_.end() - 1}, name_, place_).items(most))
        items.push_back(std::move(old));
      if (items.size() > most) break;
    }
  }
  if (!node_->is_array() || items.size() > most) expected(fmt::format("a list of at most {} items", most));
  return items;
}

void ManifestNode::allow_only(std::initializer_list<std::string_view> known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    (*this)[key].complain(fmt::format("unknown key {}; known: {}", quote(key), fmt::join(known, ", ")));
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

std::string ManifestNode::line() const {
  const toml::source_region& region = place_.node->source();
  return fmt::format("{}:{}", place_.is_inherited && region.path ? *region.path : kManifestFile, region.begin.line);
}

void ManifestNode::complain(std::string_view message) const {
  const toml::source_region& region = place_.node->source();
  reject("{}:{}: {}", region.path ? *region.path : kManifestFile, region.begin.line, message);
}

void ManifestNode::expected(std::string_view what) const {
  complain(fmt::format("{} {} {}", quote(name_), node_ != nullptr ? "must be" : "is missing; give", what));
}

}  // namespace wt
