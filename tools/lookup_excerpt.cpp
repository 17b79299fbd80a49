#include "tools/lookup_excerpt.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

constexpr const char* kOfGpu = "FROM gpus JOIN winners ON gpu = id WHERE name = ? AND arch = ? AND sms = ?";

// A stored problem starts with all its dimensions, in order.
Dimensions leading_dimensions(const Operation& operation, std::string_view problem) {
  Dimensions sizes{};
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
    problem.remove_prefix(problem.find('=') + 1);
    sizes[i] = parse_integer(problem.substr(0, problem.find(' '))).value_or(0);
  }
  return sizes;
}

}  // namespace

Excerpt::Excerpt(const Invocation& invocation) {
  const auto path = invocation.has("cache") ? invocation.cache_path() : default_cache_path();
  const std::string& word = invocation.operation_word();
  Table table;
  std::error_code reported_below;
  if (path && fs::exists(*path, reported_below)) {
    cache_.emplace(*path, Cache::Mode::kRead);
    cache_->database().execute("PRAGMA cache_size = 32");  // a scan is faster through memory that it has touched
    cache_->database().execute("BEGIN");                   // all answers are of one state
    for (const std::string& name : cache_->operation_names()) {
      if (name != word && word.find_first_of("/.") == std::string::npos) continue;
      table.operations[name] = cache_->operation(name);
    }
  } else {
    table = invocation.read_table();  // empty, or an error
  }
  revisions = operation_revisions(table, word);
  problems = parse_problems(*revisions.dispatched, invocation.assignments());
  gpu = choose_gpu(invocation, gpus_with_winners());
}

std::vector<Gpu> Excerpt::gpus_with_winners() const {
  std::vector<Gpu> gpus = cache_ ? cache_->gpus() : std::vector<Gpu>();
  std::erase_if(gpus, [&](const Gpu& one) {
    return !cache_->database().query(fmt::format("SELECT 1 {} LIMIT 1", kOfGpu), one.name, one.arch, one.sms).next();
  });
  return gpus;
}

Gpu Excerpt::lending_gpu(const Options& options) const {
  const Operation& operation = *revisions.dispatched;
  const std::string suffix = options_text(operation, options);
  std::vector<Winner> samples;
  for (const Gpu& one : cache_->gpus()) {
    Query row = cache_->database().query(
        fmt::format("SELECT problem {} AND op = ? AND revision = ? AND problem GLOB ? LIMIT 1", kOfGpu), one.name,
        one.arch, one.sms, operation.name, operation.revision, "*" + suffix);
    if (row.next()) samples.push_back({.gpu = one, .op = operation.name, .problem = row.text()});
  }
  const auto chosen = winners_for(samples, operation, options, gpu);
  return chosen.empty() ? gpu : chosen[0]->gpu;
}

// Reads only what the selector needs, which takes a small part of the time of whole winners.
const Excerpt::Choices& Excerpt::choices_for(const Options& options) {
  if (const auto known = choices_.find(options); known != choices_.end()) return known->second;
  const Operation& operation = *revisions.dispatched;
  const std::string suffix = options_text(operation, options);
  const Gpu lender = lending_gpu(options);
  std::unordered_map<std::string, Config> configs;
  std::vector<Selector::Entry> entries;
  for (Query row = cache_->database().query(
           fmt::format("SELECT problem, template, config, time_us {} AND op = ? AND is_fallback = 0 AND revision = ?",
                       kOfGpu),
           lender.name, lender.arch, lender.sms, operation.name, operation.revision);
       row.next();) {
    const std::string problem = row.text();
    if (!problem.ends_with(suffix)) continue;
    const std::string kernel = row.text();
    const std::string text = row.text();
    const auto [config, is_new] = configs.try_emplace(kernel + text);
    if (is_new) config->second = parse_config(operation, kernel, text);
    entries.push_back({leading_dimensions(operation, problem), config->second, row.real(), entries.size()});
  }
  return choices_.emplace(options, Choices{lender, Selector(operation, entries)}).first->second;
}

Table Excerpt::table_for(const Problem& problem) {
  const Operation& operation = *revisions.dispatched;
  Table table;
  if (!cache_) return table;
  const auto take = [&](const Gpu& owner, const std::string& text, bool is_fallback) {
    const auto winner = cache_->winner({owner, operation.name, text}, is_fallback);
    if (winner && winner->revision == operation.revision) table.winners.push_back(*winner);
  };
  // A problem's own winner is its answer, unless another differs from it only in a dimension that lookup ignores.
  if (std::ranges::count(operation.dimensions, LookupRole::kIgnored, &Dimension::lookup) == 0)
    take(gpu, problem_text(operation, problem), false);
  if (!table.winners.empty()) return table;

  const Choices& choices = choices_for(problem.options);
  Values values = problem_values(operation, problem, gpu);
  if (const Selector::Entry* entry = choices.selector.select(values))
    take(choices.gpu, problem_text(operation, {entry->dimensions, problem.options}), false);
  take(choices.gpu, options_text(operation, problem.options), true);
  return table;
}

void Excerpt::check_cubin(const Winner& winner) {
  if (!intact_cubins_.insert(winner.cubin_key + winner.compiler).second) return;
  if (!cache_->cubin(winner.cubin_key, winner.compiler)) cache_->refuse_cubin_of(winner);
}

}  // namespace wt
