#include "tools/lookup_excerpt.hpp"

#include "base/error.hpp"
#include "cache/schema.hpp"
#include "runtime/relevant_winners.hpp"

namespace wt {

Excerpt::Excerpt(const Invocation& invocation) {
  const auto path = invocation.has("cache") ? invocation.cache_path() : default_cache_path();
  const std::string& word = invocation.operation_word();
  std::error_code reported_below;
  if (path && fs::exists(*path, reported_below)) {
    cache_.emplace(*path, Cache::Mode::kRead);
    cache_->database().execute("BEGIN");  // all answers are of one state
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
  if (!cache_) return;
  // Only a writer gives the first format its indexes.
  const bool has_indexes = format_of(cache_->database()) > 1;
  table.winners =
      has_indexes ? relevant_winners(*cache_, *revisions.dispatched, gpu, problems) : cache_->read_table().winners;
}

std::vector<Gpu> Excerpt::gpus_with_winners() const {
  std::vector<Gpu> gpus = cache_ ? cache_->gpus() : std::vector<Gpu>();
  std::erase_if(gpus, [&](const Gpu& one) {
    return !cache_->database()
                .query(fmt::format("SELECT 1 FROM winners WHERE gpu = {}", kGpuId), one.name, one.arch, one.sms)
                .next();
  });
  return gpus;
}

void Excerpt::check_cubin(const Winner& winner) {
  if (!intact_cubins_.insert(winner.cubin_key + winner.compiler).second) return;
  if (!cache_->cubin(winner.cubin_key, winner.compiler)) cache_->refuse_cubin_of(winner);
}

}  // namespace wt
