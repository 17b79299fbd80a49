#include "tools/lookup_excerpt.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wt {

Excerpt::Excerpt(const Invocation& invocation) {
  const auto path = invocation.has("cache") ? invocation.cache_path() : default_cache_path();
  std::error_code reported_below;
  if (path && fs::exists(*path, reported_below)) {
    cache_.emplace(*path, Cache::Mode::kRead);
    cache_->database().transaction(Cache::Mode::kRead, [&] { read(invocation); });
  } else {
    table = invocation.read_table();  // empty, or an error
    read(invocation);
  }
}

void Excerpt::read(const Invocation& invocation) {
  const std::string& word = invocation.operation_word();
  for (const std::string& name : cache_ ? cache_->operation_names() : std::vector<std::string>()) {
    if (name != word && word.find_first_of("/.") == std::string::npos) continue;
    if (auto operation = cache_->operation(name)) table.operations[name] = std::move(operation);
  }
  revisions = operation_revisions(table, word);
  const Operation& operation = *revisions.dispatched;
  problems = parse_problems(operation, invocation.assignments());
  gpu = choose_gpu(invocation, gpus_with_winners());
  if (!cache_ || read_own_winners()) return;
  table.winners = cache_->winners();
  std::erase_if(table.winners, [&](const Winner& winner) {
    return winner.op != operation.name || winner.revision != operation.revision;
  });
}

std::vector<Gpu> Excerpt::gpus_with_winners() const {
  std::vector<Gpu> gpus = cache_ ? cache_->gpus() : std::vector<Gpu>();
  std::erase_if(gpus, [&](const Gpu& one) {
    return !cache_->database()
                .query("SELECT 1 FROM gpus JOIN winners ON gpu = id WHERE name = ? AND arch = ? AND sms = ? LIMIT 1",
                       one.name, one.arch, one.sms)
                .next();
  });
  return gpus;
}

// A problem's own winner is its answer, unless another differs from it only in a dimension that lookup ignores.
bool Excerpt::read_own_winners() {
  const Operation& operation = *revisions.dispatched;
  if (std::ranges::count(operation.dimensions, LookupRole::kIgnored, &Dimension::lookup) > 0) return false;
  for (const Problem& problem : std::set(problems.begin(), problems.end())) {
    const auto winner = cache_->winner({gpu, operation.name, problem_text(operation, problem)});
    if (!winner || winner->revision != operation.revision) return false;
    table.winners.push_back(*winner);
  }
  return true;
}

void Excerpt::check_cubin(const Winner& winner) {
  if (!intact_cubins_.insert(winner.cubin_key + winner.compiler).second) return;
  if (!cache_->cubin(winner.cubin_key, winner.compiler)) {
    fail(ErrorKind::kStorage, "{} is damaged: the cubin for {} {} fails its checksum; tune that problem again",
         cache_->database().path().string(), winner.op, winner.problem);
  }
}

}  // namespace wt
