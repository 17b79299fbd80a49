#include "tuner/search_space.hpp"

#include <algorithm>
#include <cmath>

namespace wt {

SearchSpace describe_configs(const Operation& operation, const Values& values, const std::vector<Config>& configs) {
  std::size_t most_parameters = 0;
  for (const Template& kernel : operation.templates)
    most_parameters = std::max(most_parameters, kernel.parameters.size());
  SearchSpace space{.width = most_parameters + 3};
  Values configured = values;
  for (const Config& config : configs) {
    const Template& kernel = template_of(operation, config);
    set_parameters(config, configured);
    const Step& step = kernel.steps[0];
    const auto log_size = [](std::int64_t size) { return std::log2(static_cast<float>(size) + 1); };
    space.features.push_back(100.F * static_cast<float>(config.template_index));
    space.features.push_back(log_size(step.grid[0](configured) * step.grid[1](configured) * step.grid[2](configured)) /
                             2);
    space.features.push_back(log_size(step.shared_bytes(configured)) / 2);
    for (std::size_t i = 0; i < most_parameters; ++i) {
      float place = 0;
      if (i < kernel.parameters.size()) {
        const auto& listed = kernel.parameters[i].values;
        const auto below =
            std::ranges::count_if(listed, [&](std::int64_t value) { return value < config.parameters[i]; });
        place = static_cast<float>(below) / static_cast<float>(listed.size());
      }
      space.features.push_back(place);
    }
  }
  return space;
}

}  // namespace wt
