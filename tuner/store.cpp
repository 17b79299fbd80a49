#include "tuner/store.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

// Waits for the cubin, and throws unless it has the template's kernels.
void await(const Operation& operation, const Winner& record, const CubinFuture& cubin) {
  const Template& kernel = operation.templates[index_of(operation.templates, record.template_name).value_or(0)];
  if (const Step* step = step_without_kernel(kernel, cubin.get())) {
    fail(ErrorKind::kCompile, "{} has no extern \"C\" __global__ function {}", kernel.source, step->kernel);
  }
}

// The usual general kernel may be the very one that was found wrong, so it takes another's place only once it has been
// verified and the other no longer is.
bool displaces(const Operation& operation, const Winner& record, const Winner& old) {
  if (!record.is_fallback || record.origin != old.origin) return outranks(record, old);
  const bool was_usual = is_usual_fallback(operation, old);
  return is_usual_fallback(operation, record) != was_usual ? was_usual : outranks(record, old);
}

}  // namespace

bool is_ready(const CubinFuture& cubin) { return cubin.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }

std::optional<Verdict> compile_failure(const CubinFuture& cubin) {
  try {
    static_cast<void>(cubin.get());
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCompile) throw;
    const std::string_view log = error.what();
    return Verdict{Outcome::kNoCompile, 0, std::string(log.substr(0, log.find('\n')))};
  }
}

const std::set<std::string>& Store::stored_keys() {
  if (knows_keys_) return stored_keys_;
  const std::lock_guard lock(mutex_);
  if (!knows_keys_) stored_keys_ = cache_.cubin_keys(compiler_version());
  knows_keys_ = true;
  return stored_keys_;
}

bool Store::has_cubin(const std::string& key) {
  const bool is_stored = stored_keys().contains(key);
  const std::lock_guard lock(cubins_mutex_);
  const auto known = cubins_.find(key);
  return known != cubins_.end() ? is_ready(known->second) && !compile_failure(known->second) : is_stored;
}

bool Store::holds_cubin_of(const Winner& winner) {
  const std::lock_guard lock(mutex_);
  const std::string name = winner.cubin_key + winner.compiler;
  if (!intact_.contains(name) && cache_.cubin(winner.cubin_key, winner.compiler)) intact_.insert(name);
  return intact_.contains(name);
}

CubinFuture Store::cubin(const CompileJob& job) {
  std::unique_lock lock(cubins_mutex_);
  if (const auto known = cubins_.find(job.key); known != cubins_.end()) return known->second;
  lock.unlock();
  std::optional<Cubin> stored;
  if (stored_keys().contains(job.key))
    stored = read([&](const Cache& cache) { return cache.cubin(job.key, compiler_version()); });
  lock.lock();
  if (const auto known = cubins_.find(job.key); known != cubins_.end()) return known->second;
  if (stored) {
    std::promise<Cubin> ready;
    ready.set_value(std::move(*stored));
    return cubins_[job.key] = ready.get_future();
  }
  return cubins_[job.key] = unsaved_.emplace_back(pool_.submit(job));
}

CubinFuture Store::cubin(const Operation& operation, const Config& config, const Values& values) {
  return cubin(compile_job(operation, config, values));
}

void Store::write(const std::function<void()>& action) {
  std::vector<CubinFuture> ready;
  {
    const std::lock_guard lock(cubins_mutex_);
    const auto ended = std::ranges::partition(unsaved_, std::not_fn(is_ready));
    ready.assign(ended.begin(), ended.end());
    unsaved_.erase(ended.begin(), ended.end());
  }
  std::vector<PackedCubin> finished;
  for (const CubinFuture& cubin : ready) {
    try {
      finished.push_back(PackedCubin::pack(cubin.get()));
    } catch (const std::exception&) {
      continue;  // whoever asked for it hears why it failed
    }
  }
  const std::lock_guard lock(mutex_);
  cache_.write_together([&] {
    intact_.clear();
    for (const PackedCubin& cubin : finished) cache_.put_cubin(cubin);
    action();
  });
}

void Store::save(const ProblemKey& key, const std::vector<Measurement>& measurements) {
  write([&] { cache_.put_measurements(key, measurements); });
}

Store::Pending Store::with_cubin(const Operation& operation, const ResolvedWinner& winner) {
  Pending pending{winner.record,
                  cubin(operation, winner.config, option_values(winner.problem.options, winner.record.gpu))};
  pending.record.compiler = compiler_version();
  return pending;
}

std::optional<Store::Pending> Store::fallback(const Operation& operation, const Gpu& gpu, const Options& options) {
  const auto config = fallback_config(operation, options, gpu);
  if (!config) return std::nullopt;
  return with_cubin(operation, make_fallback(operation, gpu, options, *config));
}

void Store::compile_fallback(const Operation& operation, const Gpu& gpu, const Options& options) {
  fallback(operation, gpu, options);
}

std::optional<Store::Pending> Store::usual_in_place_of(const Operation& operation, const Winner& old) {
  try {
    return fallback(operation, old.gpu, parse_options(operation, old.problem));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    return std::nullopt;  // its options are gone
  }
}

std::vector<Store::Pending> Store::carry_over(const Operation& operation) {
  std::vector<Pending> carried;
  const std::lock_guard lock(mutex_);
  if (adopted_revisions_.contains(operation.name + operation.revision)) return carried;
  for (const Winner& old : cache_.winners_of_other_revisions(operation)) {
    try {
      ResolvedWinner winner = revalidate(operation, old);
      winner.record.compiler = old.compiler;
      carried.push_back(winner.record.cubin_key == old.cubin_key ? Pending{winner.record, {}}
                                                                 : with_cubin(operation, winner));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;  // otherwise it stays in the cache, stale and never launched
      if (auto usual = old.is_fallback ? usual_in_place_of(operation, old) : std::nullopt) carried.push_back(*usual);
    }
  }
  std::erase_if(carried, [&](const Pending& pending) {
    try {
      if (pending.cubin.valid()) await(operation, pending.record, pending.cubin);
      return false;
    } catch (const Error&) {
      return true;  // so does one that no longer compiles
    }
  });
  return carried;
}

Winner Store::put(const Operation& operation, const Pending& pending, Merge merge) {
  const Winner& record = pending.record;
  // `prune` may have taken the cubin since it was saved.
  if (pending.cubin.valid() && !holds_cubin_of(record)) cache_.put_cubin(PackedCubin::pack(pending.cubin.get()));
  const auto old = cache_.winner({record.gpu, record.op, record.problem}, record.is_fallback);
  if (merge == Merge::kKeepBetter && old && old->revision == record.revision && !displaces(operation, record, *old) &&
      holds_cubin_of(*old)) {
    return *old;
  }
  cache_.put_winner(record);
  return record;
}

std::vector<Winner> Store::install(const Operation& operation, const std::vector<ResolvedWinner>& winners, Merge merge,
                                   Merge merge_general) {
  std::vector<Pending> pending;
  std::vector<Pending> usual;
  std::set<std::tuple<std::string, int, int, Options>> covered;
  const auto cover = [&](const ResolvedWinner& winner) {
    const Gpu& gpu = winner.record.gpu;
    return covered.emplace(gpu.name, gpu.arch, gpu.sms, winner.problem.options).second;
  };
  for (const ResolvedWinner& winner : winners) {
    pending.push_back(with_cubin(operation, winner));
    if (winner.record.is_fallback) cover(winner);
  }
  for (const ResolvedWinner& winner : winners) {
    if (auto one = cover(winner) ? fallback(operation, winner.record.gpu, winner.problem.options) : std::nullopt)
      usual.push_back(*one);
  }
  for (const auto* list : {&pending, &usual}) {
    for (const Pending& one : *list) await(operation, one.record, one.cubin);
  }
  const std::vector<Pending> carried = carry_over(operation);

  std::vector<Winner> standing;
  write([&] {
    cache_.put_operation(operation);
    for (const Pending& one : carried) put(operation, one, Merge::kKeepBetter);
    for (const Pending& one : usual) put(operation, one, Merge::kKeepBetter);
    for (const Pending& one : pending)
      standing.push_back(put(operation, one, one.record.is_fallback ? merge_general : merge));
  });
  const std::lock_guard lock(mutex_);
  adopted_revisions_.insert(operation.name + operation.revision);
  return standing;
}

}  // namespace wt
