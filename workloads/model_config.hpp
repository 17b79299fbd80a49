#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace wt {

// An object in a Hugging Face config. A null counts as absent, and every complaint names its key.
class ModelConfig {
 public:
  static constexpr std::int64_t kMaxSize = 1 << 24;

  explicit ModelConfig(std::string text);

  [[nodiscard]] bool has(const std::string& key) const { return find(key) != nullptr; }
  [[nodiscard]] std::optional<ModelConfig> section(const std::string& key) const;
  [[nodiscard]] std::vector<ModelConfig> sections() const;

  [[nodiscard]] std::int64_t size(const std::string& key, std::int64_t most = kMaxSize) const;
  // May be zero.
  [[nodiscard]] std::int64_t count(const std::string& key, std::optional<std::int64_t> if_absent = std::nullopt) const;
  [[nodiscard]] bool flag(const std::string& key, bool if_absent = false) const;

  // These are empty where the key is absent.
  [[nodiscard]] std::string word(const std::string& key) const;
  [[nodiscard]] std::vector<std::string> words(const std::string& key) const;
  [[nodiscard]] std::vector<std::int64_t> counts(const std::string& key) const;

 private:
  using Value = nlohmann::ordered_json;

  ModelConfig(std::shared_ptr<const Value> object, std::string prefix)
      : object_(std::move(object)), prefix_(std::move(prefix)) {}

  [[nodiscard]] const Value* find(const std::string& key) const;
  [[nodiscard]] const Value& items(const std::string& key) const;
  [[nodiscard]] std::int64_t integer(const std::string& key, const Value* value, std::int64_t least,
                                     std::int64_t most) const;
  [[noreturn]] void expected(const std::string& key, std::string_view what, const Value& value) const;

  std::shared_ptr<const Value> object_;
  std::string prefix_;
};

}  // namespace wt
