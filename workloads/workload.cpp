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

OperationPtr load_once(const std::string& name) {
  thread_local std::map<std::string, OperationPtr> loaded;
  OperationPtr& operation = loaded[name];
  if (!operation) operation = load_operation(name);
  return operation;
}

}  // namespace

Workload::Workload(const Settings& overrides, const OperationPtr& own)
    : overrides_(overrides), usual_name_(own ? own->name : "gemm") {
  for (const std::string& name : builtin_operation_names()) operations_[name] = nullptr;
  if (own) operations_[own->name] = own;
}

OperationPtr Workload::find_operation(const std::string& name) {
  auto found = operations_.find(name);
  if (found == operations_.end()) found = operations_.find(lower(name));
  if (found == operations_.end()) return nullptr;
  if (!found->second) found->second = load_once(found->first);
  return found->second;
}

void Workload::keep_only(const std::vector<std::string_view>& operations) {
  for (const std::string_view name : operations) {
    const OperationPtr operation = find_operation(std::string(name));
    if (!operation)
      reject("there is no operation {}; built in: {}", quote(name), join(builtin_operation_names(), ", "));
    wanted_.insert(operation->name);
  }
}

bool Workload::add(const OperationPtr& operation, const Settings& settings, const Caller& caller) {
  if (!wants(operation->name)) return false;
  std::set<Problem> problems;
  std::optional<std::string> reason;
  for (const Settings& call : overrides_.apply(*operation, settings)) {
    reason = obstacle(*operation, call);
    if (!reason) problems.insert(problem_of(*operation, call));
  }
  if (problems.empty()) {
    skip(reason.value_or(""), caller);
    return false;
  }
  for (const Problem& problem : problems) add_problem(operation, problem, caller);
  ++added_rows_;
  return true;
}

bool Workload::add(const std::string& builtin, Sizes sizes, Settings options, const Caller& caller) {
  if (!wants(builtin)) return false;
  for (const auto& [name, size] : sizes) options[name] = std::to_string(size);
  return add(find_operation(builtin), options, caller);
}

void Workload::add_problem(const OperationPtr& operation, const Problem& problem, const Caller& caller) {
  const auto [place, is_new] = places_.try_emplace({operation, problem}, shapes_.size());
  if (is_new && shapes_.size() == kMaxShapes) reject("there are more than {} distinct problems", kMaxShapes);
  if (is_new) shapes_.push_back({operation, problem});
  Shape& shape = shapes_[place->second];
  shape.calls = std::min(shape.calls + caller.calls, kMaxCalls);
  add_layer_name(shape.layers, caller.layer);
}

void Workload::skip(const std::string& reason, const Caller& caller) {
  const bool has_room = skipped_.size() < kMaxReasons || skipped_.contains(reason);
  skipped_[has_room ? reason : "other reasons"].count(caller);
  if (caller.line > 0) ++skipped_rows_;
}

void Workload::note_gap(const std::string& gap, const Caller& caller) { gaps_[gap].count(caller); }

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
