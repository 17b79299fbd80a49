#include "runtime/dispatcher.hpp"

#include <unordered_set>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "cache/places.hpp"

namespace wt {
namespace {

// For the whole process, so that a reload does not make launches wait for the compiler again.
Cubin compile_once(const CompileJob& job) {
  static std::mutex mutex;
  static std::map<std::string, Cubin> compiled;
  std::unique_lock lock(mutex);
  if (const auto known = compiled.find(job.key); known != compiled.end()) return known->second;
  lock.unlock();
  const Cubin cubin = compile(job);
  lock.lock();
  return compiled.try_emplace(job.key, cubin).first->second;
}

inline void demand(const std::vector<Constraint>& requirements, const Values& call) {
  for (const Constraint& requirement : requirements) {
    if (requirement.holds(call) == 0) reject("{}", requirement.complaint);
  }
}

}  // namespace

Dispatcher::Dispatcher(const Table& table, const Operation& operation, const Options& options, Gpu gpu)
    : table_(table),
      operation_(operation),
      gpu_(std::move(gpu)),
      fixed_(option_values(options, gpu_)),
      selector_(operation, adopt_winners(options)) {
  for (const Constraint& requirement : operation.requirements) {
    Formula holds = requirement.holds.given(fixed_, fixed_slots(operation, fixed_));
    if (holds.as_constant().value_or(0) != 0) continue;
    auto& requirements = holds.reads_only(dimension_slots()) ? shape_requirements_ : layout_requirements_;
    requirements.push_back({std::move(holds), requirement.complaint});
  }
}

std::vector<Selector::Entry> Dispatcher::adopt_winners(const Options& options) {
  std::vector<Selector::Entry> entries;
  std::map<std::pair<std::string_view, std::string_view>, Config> configs;  // many winners share one
  const std::size_t options_length = options_text(operation_, options).size();
  const std::vector<const Winner*> winners = winners_for(table_.winners, operation_, options, gpu_);
  const std::vector<bool> is_in_sample = draw_sample(winners);
  std::array<std::unordered_set<std::string_view>, 2> problems;  // with sizes, and of a general kernel
  for (std::size_t i = 0; i < winners.size(); ++i) {
    const Winner* winner = winners[i];
    if (!problems[winner->is_fallback ? 1 : 0].insert(winner->problem).second)
      continue;  // a more similar GPU has its own
    const auto [config, is_new] = configs.try_emplace({winner->template_name, winner->config});
    if (is_new) config->second = parse_config(operation_, winner->template_name, winner->config);
    Kernel& kernel = tuned_.emplace_back();
    kernel.config = config->second;
    kernel.winner = winner;
    if (winner->is_fallback) {
      fallback_ = &kernel;
      continue;
    }
    const std::string_view sizes(winner->problem.data(), winner->problem.size() - options_length);
    kernel.tuned_for = parse_problem(operation_, sizes).dimensions;
    kernel.is_measured = winner->origin != Origin::kPredicted && winner->gpu == gpu_;
    entries.push_back({kernel.tuned_for, kernel.config, winner->time_us, tuned_.size() - 1, is_in_sample[i]});
  }
  return entries;
}

Dispatcher::Choice Dispatcher::choose(const Values& call) {
  const std::uint64_t hash = hash_numbers({&call[slot::dimension(0)], operation_.dimensions.size()});
  Kernel* kernel = memo_.find(hash);
  if (kernel == nullptr) [[unlikely]] {
    demand(shape_requirements_, call);
    kernel = &choose_for_shape(call);
    plan_of(*kernel);
    memo_.remember(hash, kernel);
  }
  demand(layout_requirements_, call);
  if (kernel->is_loaded.load(std::memory_order_acquire) && kernel->plan->is_as_expected(call)) return {*kernel, true};
  return {kernel->plan->admits_layout(call) ? *kernel : choose_for_layout(call)};
}

// For a call whose shape suits a kernel, but whose alignment or strides do not.
Dispatcher::Kernel& Dispatcher::choose_for_layout(const Values& call) {
  if (fallback_ != nullptr && plan_of(*fallback_).admits(call)) return *fallback_;
  Values values = complete(call);
  return default_kernel(default_config(operation_, values));
}

Dispatcher::Kernel& Dispatcher::choose_for_shape(const Values& call) {
  Values values = complete(call);
  set_dense_layout(operation_, values);
  if (const Selector::Entry* entry = selector_.select(values)) return tuned_[entry->id];
  if (fallback_ != nullptr && broken_requirement(operation_, fallback_->config, values) == nullptr) return *fallback_;
  if (const auto config = find_default_config(operation_, values)) return default_kernel(*config);
  // Padded rows may suit a template that dense ones do not.
  values = complete(call);
  return default_kernel(default_config(operation_, values));
}

Values Dispatcher::complete(const Values& call) const {
  Values values = fixed_;
  std::copy_n(&call[slot::dimension(0)], operation_.dimensions.size(), &values[slot::dimension(0)]);
  for (std::size_t i = 0; i < operation_.arguments.size(); ++i) {
    const Argument& argument = operation_.arguments[i];
    if (argument.present(values) == 0) continue;
    std::copy_n(&call[slot::argument(i)], std::max<std::size_t>(argument.shape.size(), 1), &values[slot::argument(i)]);
  }
  return values;
}

Dispatcher::Kernel& Dispatcher::default_kernel(const Config& config) {
  const auto find = [&] {
    Kernel* kernel = first_default_.load(std::memory_order_acquire);
    while (kernel != nullptr && kernel->config != config) kernel = kernel->next_default;
    return kernel;
  };
  Kernel* kernel = find();
  if (kernel == nullptr) {
    const std::lock_guard lock(mutex_);
    kernel = find();
    if (kernel == nullptr) {
      kernel = &defaults_.emplace_back();
      kernel->config = config;
      kernel->next_default = first_default_;
      first_default_.store(kernel, std::memory_order_release);
    }
  }
  plan_of(*kernel);
  return *kernel;
}

const LaunchPlan& Dispatcher::plan_of(Kernel& kernel) {
  if (kernel.is_planned.load(std::memory_order_acquire)) return *kernel.plan;
  const std::lock_guard lock(mutex_);
  if (!kernel.plan) {
    kernel.config_text = config_text(operation_, kernel.config);
    kernel.plan = std::make_unique<LaunchPlan>(operation_, template_of(operation_, kernel.config),
                                               with_parameters(kernel.config, fixed_));
    kernel.is_planned.store(true, std::memory_order_release);
  }
  return *kernel.plan;
}

// The table only names the algorithm. It runs if the installed library offers that very one for the problem.
std::optional<LibraryCall> Dispatcher::load_library(const Kernel& kernel) const {
  if (kernel.winner == nullptr || kernel.winner->library.empty() || kernel.winner->gpu != gpu_) return std::nullopt;
  Values problem = fixed_;
  std::ranges::copy(kernel.tuned_for, &problem[slot::dimension(0)]);
  set_dense_layout(operation_, problem);
  if (!library_competes(operation_, problem) || !is_of_installed_library(kernel.winner->library)) return std::nullopt;
  for (LibraryCall& call : LibraryCall::offered(operation_, problem)) {
    if (call.name() == kernel.winner->library) return std::move(call);
  }
  return std::nullopt;
}

const LaunchPlan& Dispatcher::load_slowly(Kernel& kernel, const Values& call) {
  const std::lock_guard lock(mutex_);
  if (kernel.is_loaded) return *kernel.plan;
  const CompileJob job = compile_job(operation_, kernel.config, fixed_);
  auto cubin = cubins_.find(job.key);
  if (cubin == cubins_.end()) {
    // The key covers the argument layout, so a cubin that was built for another one is never found.
    const PackedCubin* stored = table_.find_cubin(job.key, kernel.winner != nullptr ? kernel.winner->compiler : "");
    cubin = cubins_.emplace(job.key, stored != nullptr ? stored->unpack() : compile_once(job)).first;
  }
  kernel.plan->load(cubin->second);
  kernel.plan->expect_calls_like(call);
  kernel.library = load_library(kernel);
  kernel.is_loaded.store(true, std::memory_order_release);
  return *kernel.plan;
}

bool Dispatcher::is_miss(const Kernel& kernel, const Values& call) const {
  for (std::size_t i = 0; kernel.is_measured && i < operation_.dimensions.size(); ++i) {
    if (call[slot::dimension(i)] != kernel.tuned_for[i] && operation_.dimensions[i].lookup != LookupRole::kIgnored)
      return true;
  }
  return !kernel.is_measured;
}

warptune_selection Dispatcher::describe(const Kernel& kernel, const Values& call) const {
  Dimensions dimensions{};
  std::copy_n(&call[slot::dimension(0)], operation_.dimensions.size(), dimensions.begin());
  warptune_match match = WARPTUNE_MATCH_DEFAULT;
  if (&kernel == fallback_) {
    match = WARPTUNE_MATCH_GENERAL;
  } else if (kernel.winner != nullptr) {
    match = selector_.is_same_shape(kernel.tuned_for, dimensions) ? WARPTUNE_MATCH_EXACT : WARPTUNE_MATCH_NEARBY;
  }
  if (kernel.library && kernel.library->admits(call) && operation_.baseline) {
    const std::string& library = operation_.baseline->library;
    return {match, 0, name_of(kernel.winner->origin), library.c_str(), &kernel.winner->library[library.size() + 1], 0};
  }
  return {match,
          static_cast<std::int32_t>(kernel.winner != nullptr && kernel.winner->gpu != gpu_),
          name_of(kernel.winner != nullptr ? kernel.winner->origin : Origin::kPredicted),
          template_of(operation_, kernel.config).name.c_str(),
          kernel.config_text.c_str(),
          kernel.plan->scratch_bytes(call)};
}

}  // namespace wt
