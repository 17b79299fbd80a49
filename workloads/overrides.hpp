#pragma once

#include <set>

#include "kernels/problem.hpp"

namespace wt {

// Values by the name of their dimension or option.
using Settings = std::map<std::string, std::string, std::less<>>;

Problem problem_of(const Operation& operation, const Settings& settings);
// Why the operation cannot do this call on any GPU. A size that is no size is an error.
std::optional<std::string> obstacle(const Operation& operation, const Settings& settings);

// The NAME=VALUE[,VALUE...] words beside a workload. A call takes each value that it can, and otherwise keeps its own.
class Overrides {
 public:
  explicit Overrides(const Settings& lists);

  [[nodiscard]] bool sets(std::string_view name) const { return lists_.contains(name); }
  // One call for each combination.
  std::set<Settings> apply(const Operation& operation, const Settings& call);
  // Throws if a value suited none of the calls.
  void check_all_applied() const;

 private:
  struct Value {
    std::string text;
    bool is_applied = false;
    std::string obstacle;  // of the first call that refused it
  };

  void apply_list(const Operation& operation, const std::string& name, std::set<Settings>& calls);

  std::map<std::string, std::vector<Value>, std::less<>> lists_;
  std::set<std::string> known_names_;
};

}  // namespace wt
