#pragma once

#include <initializer_list>

#include "base/error.hpp"
#include "kernels/manifest/files.hpp"
#include "kernels/operation.hpp"

namespace wt {

// A value in a manifest, merged over those that the manifest extends. It may be absent. Every complaint carries its
// file and line.
class ManifestNode {
 public:
  explicit ManifestNode(const std::vector<Manifest>& manifests);

  explicit operator bool() const { return node_ != nullptr; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_table() const { return node_ != nullptr && node_->is_table(); }
  [[nodiscard]] bool is_string() const { return node_ != nullptr && node_->is_string(); }
  [[nodiscard]] bool is_boolean() const { return node_ != nullptr && node_->is_boolean(); }

  ManifestNode operator[](const std::string& key) const;
  // Both are empty where the value is absent, and in the order of the file.
  [[nodiscard]] std::vector<ManifestNode> entries(std::size_t most) const;
  [[nodiscard]] std::vector<ManifestNode> items(std::size_t most) const;
  void allow_only(std::initializer_list<std::string_view> known) const;

  [[nodiscard]] std::string string() const;
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] double real() const;
  [[nodiscard]] bool flag() const;
  // The place of this string among `words`, or 0 where it is absent.
  [[nodiscard]] int one_of(std::initializer_list<std::string_view> words) const;
  [[nodiscard]] Formula formula(const Scope& scope, std::optional<std::int64_t> if_absent = std::nullopt) const;
  // The same, with its place in its text, so that a fault at a later evaluation gives the line.
  [[nodiscard]] Formula placed_formula(const Scope& scope, std::optional<std::int64_t> if_absent = std::nullopt) const;
  [[nodiscard]] std::vector<Constraint> constraints(const Scope& scope) const;

  // Adds `name` to the scope, unless it is taken or is no identifier.
  void declare(Scope& scope, const std::string& name, Formula meaning) const;
  // The same, for a name that the prelude makes a global constant.
  void declare_constant(Scope& scope, const std::string& name, Formula meaning) const;
  // The same for an option's value, which gets a number that no dtype and no other such name has.
  void declare_choice(Scope& scope, const std::string& name) const;
  void check_identifier(std::string_view name) const;
  // For a new member of `Arguments`.
  void check_member(const Operation& operation, const std::string& name) const;

  // Such as "op.toml:12".
  [[nodiscard]] std::string line() const;
  // Runs `action`, and makes any Error a complaint about this node.
  template <class Action>
  auto blamed_for(Action&& action) const {
    try {
      return action();
    } catch (const Error& error) {
      complain(error.what());
    }
  }

  [[noreturn]] void complain(std::string_view message) const;

 private:
  static constexpr std::string_view kInheritedItems = "...";

  // What one manifest says.
  struct Layer {
    const toml::node* node;
    bool is_inherited;
  };

  ManifestNode(std::vector<Layer> layers, std::string name, Layer parent);
  [[nodiscard]] std::vector<std::string> keys() const;
  [[noreturn]] void expected(std::string_view what) const;

  std::vector<Layer> layers_;  // the most basic first; only tables and lists have several
  const toml::node* node_;
  std::string name_;
  Layer place_;
};

}  // namespace wt
