#include "workloads/workload.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxLayerNames = 16;
constexpr std::size_t kMaxReasons = 20;

void add_layer_name(std::vector<std::string>& layers, const std::string& name) {
  if (name.empty() || layers.size() == kMaxLayerNames) return;
  if (std::ranges::find(layers, name) == layers.end()) layers.push_back(name);
}

std::optional<std::string> unknown_choice(const Operation& operation, const Settings& settings) {
  for (const Option& option : operation.options) {
    const auto given = settings.find(option.name);
    if (given == settings.end()) continue;
    if (index_of(option.choices, given->second) || index_of(option.choices, lower(given->second))) continue;
    return fmt::format("{} of {} must be one of {}, not {}", option.name, operation.name, names_of(option.choices),
                       quote(given->second));
  }
  return std::nullopt;
}

// Those that depend on the GPU are left to the tuner.
std::optional<std::string> broken_requirement(const Operation& operation, const Problem& problem) {
  const SlotSet known = dimension_slots() | option_slots();
  const Values values = problem_values(operation, problem, Gpu());
  for (const Constraint& requirement : operation.requirements) {
    if (requirement.holds.reads_only(known) && requirement.holds(values) == 0) return requirement.complaint;
  }
  return std::nullopt;
}

}  // namespace

Workload::Workload(Settings options, const OperationPtr& own)
    : options_(std::move(options)), usual_name_(own ? own->name : "gemm") {
  for (const std::string& name : builtin_operation_names()) operations_[name] = nullptr;
  if (own) operations_[own->name] = own;
}

OperationPtr Workload::find_operation(const std::string& name) {
  auto found = operations_.find(name);
  if (found == operations_.end()) found = operations_.find(lower(name));
  if (found == operations_.end()) return nullptr;
  if (!found->second) found->second = load_operation(found->first);
  return found->second;
}

bool Workload::add(const OperationPtr& operation, Settings settings, const Caller& caller) {
  if (const auto mistake = unknown_choice(*operation, options_)) reject("{}", *mistake);
  for (const auto& [name, value] : options_) {
    if (index_of(operation->options, name)) settings[name] = value;
  }
  if (const auto reason = unknown_choice(*operation, settings)) {
    skip(*reason, caller);
    return false;
  }
  std::string text;
  for (const auto& [name, value] : settings) text += fmt::format("{}={} ", name, value);
  const Problem problem = parse_problem(*operation, text);
  if (const auto reason = broken_requirement(*operation, problem)) {
    skip(*reason, caller);
    return false;
  }

  const auto [place, is_new] = places_.try_emplace({operation, problem}, shapes_.size());
  if (is_new && shapes_.size() == kMaxShapes) reject("there are more than {} distinct problems", kMaxShapes);
  if (is_new) shapes_.push_back({operation, problem});
  Shape& shape = shapes_[place->second];
  shape.calls = std::min(shape.calls + caller.calls, kMaxCalls);
  add_layer_name(shape.layers, caller.layer);
  ++added_rows_;
  return true;
}

void Workload::skip(const std::string& reason, const Caller& caller) {
  const bool has_room = skipped_.size() < kMaxReasons || skipped_.contains(reason);
  skipped_[has_room ? reason : "other reasons"].count(caller);
  if (caller.line > 0) ++skipped_rows_;
}

void Workload::note_gap(const std::string& gap, const Caller& caller) { gaps_[gap].count(caller); }

void Workload::check_options() const {
  for (const auto& option : options_) {
    const auto has_it = [&](const Shape& shape) {
      return index_of(shape.operation->options, option.first).has_value();
    };
    if (shapes_.empty() || std::ranges::any_of(shapes_, has_it)) continue;
    const Operation& operation = *shapes_[0].operation;
    reject("{} has no option {}; options: {}", operation.name, quote(option.first),
           operation.options.empty() ? "none" : names_of(operation.options));
  }
}

std::vector<std::string> Workload::report() const {
  std::vector<std::string> lines = notes_;
  for (const auto& [gap, tally] : gaps_) lines.push_back(fmt::format("Covered in part: {}: {}", tally.text(), gap));
  for (const auto& [reason, tally] : skipped_) lines.push_back(fmt::format("Skipped: {}: {}", tally.text(), reason));
  if (skipped_rows_ > 0)
    lines.push_back(fmt::format("Skipped {} of {} rows", skipped_rows_, skipped_rows_ + added_rows_));
  return lines;
}

void Workload::Tally::count(const Caller& caller) {
  if (rows++ == 0) first_line = caller.line;
  add_layer_name(layers, caller.layer);
}

std::string Workload::Tally::text() const {
  if (first_line == 0) return join(layers, ", ");
  return rows == 1 ? fmt::format("1 row (row {})", first_line)
                   : fmt::format("{} rows (first: row {})", rows, first_line);
}

}  // namespace wt
