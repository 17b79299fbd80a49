#include "tests/sweep/sample.hpp"

#include <set>

#include "base/error.hpp"
#include "tests/sweep/shapes.hpp"

namespace wt::test {
namespace {

constexpr int kProblemAttempts = 4000;
constexpr int kConfigAttempts = 60;
constexpr std::size_t kConfigsPerShape = 2;
// The problem that chooses the cubin has a limit of its own, so that samples of every size share their cubins.
constexpr SampleSize kModelSize{1, 3e8, 1e11};

bool is_tensor(const Argument& argument, const Values& call) {
  return !argument.is_scalar() && argument.present(call) != 0;
}

// The call as a workbench will lay it out.
Values placed_values(const Operation& operation, const Case& one) {
  Values call = problem_values(operation, one.problem, one.gpu);
  for (std::size_t i = 0; i < operation.arguments.size(); ++i) {
    const Argument& argument = operation.arguments[i];
    if (!is_tensor(argument, call)) continue;
    call[slot::argument(i)] += one.placement.offset * info(dtype_of(argument, call)).bytes;
    std::int64_t stride = argument.shape.back()(call) + one.placement.row_padding;
    for (std::size_t axis = argument.shape.size() - 1; axis-- > 0;) {
      call[slot::stride(i, axis)] = stride;
      stride *= argument.shape[axis](call);
    }
  }
  return call;
}

bool fits(const Operation& operation, const Values& call, SampleSize size) {
  double bytes = 0;
  for (std::size_t i = 0; i < operation.arguments.size(); ++i)
    bytes += static_cast<double>(span_bytes(operation, i, call));
  return bytes <= size.most_bytes && static_cast<double>(operation.flops(call)) <= size.most_flops;
}

class Sampler {
 public:
  Sampler(const Operation& operation, std::uint32_t template_index, const Gpu& gpu, std::uint64_t seed)
      : operation_(operation), template_index_(template_index), gpu_(gpu), dice_(seed) {}

  // Chooses the options and the compiled parameters.
  std::optional<Case> first(bool is_default) {
    for (int attempt = 0; attempt < kProblemAttempts * 10; ++attempt) {
      auto one = draw_problem(draw_options(operation_, dice_), kModelSize);
      if (!one) continue;
      Values call = placed_values(operation_, *one);
      const auto config = is_default ? default_config(operation_, template_index_, call) : draw_config(call, nullptr);
      if (!config) continue;
      one->configs.push_back(*config);
      return one;
    }
    return std::nullopt;
  }

  std::optional<Case> another_like(const Case& model, SampleSize size) {
    const std::string options = options_text(operation_, model.problem.options);
    for (int attempt = 0; attempt < kProblemAttempts; ++attempt) {
      auto one = draw_problem(options, size);
      if (!one) continue;
      Values call = placed_values(operation_, *one);
      std::set<Config> configs;
      for (std::size_t i = 0; i < kConfigsPerShape; ++i) {
        if (const auto config = draw_config(call, model.configs.data())) configs.insert(*config);
      }
      one->configs.assign(configs.begin(), configs.end());
      if (!configs.empty()) return one;
    }
    return std::nullopt;
  }

 private:
  std::optional<Case> draw_problem(const std::string& options, SampleSize size) {
    Case one{.placement = {.rotates = false}, .gpu = gpu_};
    if (dice_.one_in(2)) one.gpu.sms = std::min(gpu_.sms, dice_.pick(std::array{8, 14, 30}));
    if (dice_.one_in(3)) one.placement.offset = dice_.pick(std::array{1, 1, 2, 3, 4, 16});
    if (dice_.one_in(3)) one.placement.row_padding = dice_.pick(std::array{1, 3, 4, 8, 16, 48});
    try {
      one.problem = parse_problem(operation_, draw_sizes(operation_, dice_) + options);
      check_problem(operation_, one.problem, one.gpu);
    } catch (const Error&) {
      return std::nullopt;
    }
    return fits(operation_, placed_values(operation_, one), size) ? std::optional(one) : std::nullopt;
  }

  // With a model, it shares that one's cubin.
  std::optional<Config> draw_config(Values& call, const Config* model) {
    const auto& parameters = operation_.templates[template_index_].parameters;
    for (int attempt = 0; attempt < kConfigAttempts; ++attempt) {
      Config config = model != nullptr ? *model : Config{template_index_};
      for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (model == nullptr || parameters[i].at_launch)
          config.parameters[i] = static_cast<std::int32_t>(dice_.pick(parameters[i].values));
      }
      if (broken_requirement(operation_, config, call) == nullptr) return config;
    }
    return std::nullopt;
  }

  const Operation& operation_;
  std::uint32_t template_index_;
  const Gpu& gpu_;
  Dice dice_;
};

}  // namespace

std::vector<Case> draw_sample(const Operation& operation, std::uint32_t template_index, const Gpu& gpu, SampleSize size,
                              std::uint64_t seed, bool is_default) {
  Sampler sampler(operation, template_index, gpu, seed);
  std::vector<Case> cases;
  const auto model = sampler.first(is_default);
  if (!model) return cases;
  if (fits(operation, placed_values(operation, *model), size)) cases.push_back(*model);
  while (cases.size() < size.shapes) {
    const auto one = sampler.another_like(*model, size);
    if (!one) break;
    cases.push_back(*one);
  }
  return cases;
}

std::int64_t span_bytes(const Operation& operation, std::size_t argument_index, const Values& call) {
  const Argument& argument = operation.arguments[argument_index];
  if (!is_tensor(argument, call)) return 0;
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < argument.shape.size(); ++axis) {
    const std::int64_t extent = argument.shape[axis](call);
    if (extent == 0) return 0;
    last += (extent - 1) * (axis + 1 < argument.shape.size() ? call[slot::stride(argument_index, axis)] : 1);
  }
  return (last + 1) * info(dtype_of(argument, call)).bytes;
}

}  // namespace wt::test
