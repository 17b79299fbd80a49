#include <algorithm>

#include "base/error.hpp"
#include "kernels/config.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxConfigs = 1'000'000;
constexpr std::size_t kMaxVisits = 20'000'000;

// Walks a template's parameters in order, and tests each constraint as soon as all that it reads is set.
class SpaceWalker {
 public:
  SpaceWalker(const Operation& operation, std::uint32_t template_index, const Values& values,
              std::vector<Config>& found)
      : template_(operation.templates[template_index]),
        values_(values),
        config_{template_index},
        tests_(template_.parameters.size() + 1),
        found_(found) {
    for (const Constraint& requirement : template_.requirements) add_test(requirement);
    for (const Constraint& preference : template_.preferences) add_test(preference);
  }

  void walk(std::size_t depth) {
    if (++visits_ > kMaxVisits || found_.size() > kMaxConfigs) {
      reject("the template {} has over {} configs, or over {} combinations to test; narrow it with `prefer`",
             template_.name, kMaxConfigs, kMaxVisits);
    }
    if (!std::ranges::all_of(tests_[depth], [&](const Formula& test) { return test(values_) != 0; })) return;
    if (depth == template_.parameters.size()) return found_.push_back(config_);
    for (const std::int64_t value : template_.parameters[depth].values) {
      values_[slot::parameter(depth)] = value;
      config_.parameters[depth] = static_cast<std::int32_t>(value);
      walk(depth + 1);
    }
  }

 private:
  void add_test(const Constraint& constraint) {
    Formula test = constraint.holds.given(values_, ~parameter_slots());
    const SlotSet slots = test.slots();
    std::size_t depth = template_.parameters.size();
    while (depth > 0 && !slots[slot::parameter(depth - 1)]) --depth;
    tests_[depth].push_back(std::move(test));
  }

  const Template& template_;
  Values values_;
  Config config_;
  std::vector<std::vector<Formula>> tests_;
  std::vector<Config>& found_;
  std::size_t visits_ = 0;
};

}  // namespace

std::vector<Config> enumerate_configs(const Operation& operation, const Values& values) {
  std::vector<Config> configs;
  Values scratch = values;
  for (std::uint32_t i = 0; i < operation.templates.size(); ++i) {
    SpaceWalker(operation, i, values, configs).walk(0);
    if (const auto config = default_config(operation, i, scratch)) configs.push_back(*config);
  }
  if (configs.empty()) configs.push_back(default_config(operation, scratch));  // throws, with the reasons
  std::ranges::sort(configs);
  configs.erase(std::unique(configs.begin(), configs.end()), configs.end());
  return configs;
}

}  // namespace wt
