#include "workloads/model_config.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/json.hpp"

namespace wt {

ModelConfig::ModelConfig(std::string text) {
  // Python writes these into configs, though JSON has neither. The stand-in is too large to pass for a size.
  for (const char* word : {"Infinity", "NaN"}) boost::replace_all(text, word, "1e99");
  object_ = std::make_shared<const Json>(parse_json(text));
  if (!object_->is_object()) reject("it is JSON, but no model's config");
}

std::optional<ModelConfig> ModelConfig::section(const std::string& key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_object()) expected(key, "an object", *value);
  return ModelConfig({object_, value}, prefix_ + (is_identifier(key) ? key : quote(key)) + ".");
}

std::vector<ModelConfig> ModelConfig::sections() const {
  std::vector<ModelConfig> all;
  for (const auto& item : object_->items()) {
    if (auto one = section(item.key())) all.push_back(std::move(*one));
  }
  return all;
}

std::int64_t ModelConfig::size(const std::string& key, std::int64_t most) const {
  return integer(key, find(key), 1, most);
}

std::int64_t ModelConfig::count(const std::string& key, std::optional<std::int64_t> if_absent) const {
  return if_absent && !has(key) ? *if_absent : integer(key, find(key), 0, kMaxSize);
}

bool ModelConfig::flag(const std::string& key, bool if_absent) const {
  const Json* value = find(key);
  if (value == nullptr) return if_absent;
  if (!value->is_boolean()) expected(key, "true or false", *value);
  return value->get<bool>();
}

std::string ModelConfig::word(const std::string& key) const {
  const Json* value = find(key);
  if (value == nullptr) return "";
  if (!value->is_string()) expected(key, "a string", *value);
  return value->get<std::string>();
}

std::vector<std::string> ModelConfig::words(const std::string& key) const {
  std::vector<std::string> all;
  for (const Json& item : items(key)) {
    if (!item.is_string()) expected(key, "a list of strings", item);
    all.push_back(item.get<std::string>());
  }
  return all;
}

std::vector<std::int64_t> ModelConfig::counts(const std::string& key) const {
  std::vector<std::int64_t> all;
  for (const Json& item : items(key)) all.push_back(integer(key, &item, 0, kMaxSize));
  return all;
}

const Json* ModelConfig::find(const std::string& key) const {
  const auto found = object_->find(key);
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

const Json& ModelConfig::items(const std::string& key) const {
  constexpr std::size_t kMaxItems = 16'384;
  static const Json none = Json::array();
  const Json* value = find(key);
  if (value == nullptr) return none;
  if (!value->is_array()) expected(key, "a list", *value);
  if (value->size() > kMaxItems) reject("{}{} has more than {} items", prefix_, key, kMaxItems);
  return *value;
}

std::int64_t ModelConfig::integer(const std::string& key, const Json* value, std::int64_t least,
                                  std::int64_t most) const {
  if (value == nullptr) reject("{}{} is missing; add it to the file, since no size is guessed", prefix_, key);
  if (!value->is_number_integer() || *value < least || *value > most) {
    expected(key, fmt::format("a whole number from {} to {}", least, most), *value);
  }
  return value->get<std::int64_t>();
}

void ModelConfig::expected(const std::string& key, std::string_view what, const Json& value) const {
  reject("{}{} must be {}, not {:.60}", prefix_, is_identifier(key) ? key : quote(key), what,
         value.dump(-1, ' ', true));
}

}  // namespace wt
