#pragma once

#include <toml++/toml.h>

#include <initializer_list>

#include "base/error.hpp"
#include "kernels/operation.hpp"

namespace wt {

// A value in a manifest, which may be absent. Every complaint carries its file and line.
class ManifestNode {
 public:
  ManifestNode(const toml::node* node, std::string name, const toml::node& parent)
      : node_(node), name_(std::move(name)), place_(node != nullptr ? node : &parent) {}

  explicit operator bool() const { return node_ != nullptr; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_table() const { return node_ != nullptr && node_->is_table(); }
  [[nodiscard]] bool is_string() const { return node_ != nullptr && node_->is_string(); }
  [[nodiscard]] bool is_boolean() const { return node_ != nullptr && node_->is_boolean(); }

  ManifestNode operator[](const std::string& key) const;
  // Both are empty where the value is absent, and in the order of the file.
  [[nodiscard]] std::vector<ManifestNode> entries(std::size_t most) const;
  [[nodiscard]] std::vector<ManifestNode> items(std::size_t most) const;
  void allow_only(std::initializer_list<std::string_view> keys) const;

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
  void check_identifier(std::string_view name) const;
  // This node's own name, as that of a new member of `Arguments`.
  void check_member(const Operation& operation) const;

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
  [[noreturn]] void expected(std::string_view what) const;
  [[nodiscard]] const toml::table& table() const;

  const toml::node* node_;
  std::string name_;
  const toml::node* place_;
};

void read_definitions(const ManifestNode& node, Scope& scope, std::vector<Definition>& definitions);
std::size_t tensor_named(const ManifestNode& node, const Operation& operation);
Template read_template(const ManifestNode& node, const Operation& operation, Scope scope,
                       std::vector<Definition> definitions);

}  // namespace wt
