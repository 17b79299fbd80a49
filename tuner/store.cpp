#include "tuner/store.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/entry_points.hpp"

namespace wt {
namespace {

// Waits for the cubin, and throws unless it has the template's kernels.
void await(const Operation& operation, const Winner& record, const CubinFuture& cubin) {
  const Template& kernel = operation.templates[index_of(operation.templates, record.template_name).value_or(0)];
  if (const Step* step = step_without_kernel(kernel, cubin.get())) {
    fail(ErrorKind::kCompile, "{} has no extern \"C\" __global__ function {}", kernel.source, step->kernel);
  }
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

Measurement make_measurement(const Operation& operation, const Config& config, const Values& values, Verdict verdict) {
  return {fingerprint(operation, config, values),
          compiler_version(),
          operation.revision,
          template_of(operation, config).name,
          config_text(operation, config),
          std::move(verdict)};
}

CubinFuture Store::cubin(const CompileJob& job) {
  const std::lock_guard lock(mutex_);
  if (const auto known = cubins_.find(job.key); known != cubins_.end()) return known->second;
  if (auto stored = cache_.cubin(job.key, compiler_version())) {
    std::promise<Cubin> ready;
    ready.set_value(std::move(*stored));
    return cubins_[job.key] = ready.get_future();
  }
  return cubins_[job.key] = unsaved_.emplace_back(pool_.submit(job));
}

CubinFuture Store::cubin(const Operation& operation, const Config& config, const Values& values) {
  return cubin(compile_job(operation, template_of(operation, config), with_parameters(config, values)));
}

void Store::write(const std::function<void()>& action) {
  const std::lock_guard lock(mutex_);
  std::vector<CubinFuture> running;
  std::vector<PackedCubin> finished;
  for (const CubinFuture& cubin : unsaved_) {
    try {
      if (is_ready(cubin)) {
        finished.push_back(PackedCubin::pack(cubin.get()));
      } else {
        running.push_back(cubin);
      }
    } catch (const std::exception&) {
      continue;  // whoever asked for it hears why it failed
    }
  }
  cache_.write_together([&] {
    for (const PackedCubin& cubin : finished) cache_.put_cubin(cubin);
    action();
  });
  unsaved_ = std::move(running);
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
  const Problem example = parse_problem(operation, options_text(operation, options), Missing::kIsExample);
  return as_fallback(operation, make_winner(operation, gpu, example, *config));
}

Store::Pending Store::as_fallback(const Operation& operation, ResolvedWinner winner) {
  winner.record.problem = options_text(operation, winner.problem.options);
  winner.record.is_fallback = true;
  return with_cubin(operation, winner);
}

void Store::compile_fallback(const Operation& operation, const Gpu& gpu, const Options& options) {
  fallback(operation, gpu, options);
}

std::vector<Store::Pending> Store::carry_over(const Operation& operation) {
  std::vector<Pending> carried;
  const std::lock_guard lock(mutex_);
  if (adopted_revisions_.contains(operation.name + operation.revision)) return carried;
  for (const Winner& old : cache_.winners_of_other_revisions(operation)) {
    try {
      if (old.is_fallback) {
        if (auto renewed = fallback(operation, old.gpu, parse_options(operation, old.problem)))
          carried.push_back(*renewed);
        continue;
      }
      ResolvedWinner winner = revalidate(operation, old);
      winner.record.compiler = old.compiler;
      carried.push_back(winner.record.cubin_key == old.cubin_key ? Pending{winner.record, {}}
                                                                 : with_cubin(operation, winner));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;  // otherwise it stays in the cache, stale and never launched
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

std::vector<Winner> Store::install(const Operation& operation, const std::vector<ResolvedWinner>& winners, Merge merge,
                                   const std::optional<ResolvedWinner>& general) {
  std::vector<Pending> pending;
  std::vector<Pending> fallbacks;
  std::set<std::tuple<std::string, int, int, Options>> variants;
  for (const ResolvedWinner& winner : winners) {
    pending.push_back(with_cubin(operation, winner));
    const Gpu& gpu = winner.record.gpu;
    if (!variants.emplace(gpu.name, gpu.arch, gpu.sms, winner.problem.options).second) continue;
    const auto one = general ? as_fallback(operation, *general) : fallback(operation, gpu, winner.problem.options);
    if (one) fallbacks.push_back(*one);
  }
  for (const auto* list : {&pending, &fallbacks}) {
    for (const Pending& one : *list) await(operation, one.record, one.cubin);
  }
  const std::vector<Pending> carried = carry_over(operation);

  std::vector<Winner> standing;
  const auto put = [&](const Pending& one, Merge how) {
    const Winner& record = one.record;
    // `prune` may have taken the cubin since it was saved.
    if (one.cubin.valid() && !cache_.cubin(record.cubin_key, record.compiler))
      cache_.put_cubin(PackedCubin::pack(one.cubin.get()));
    const auto old = cache_.winner({record.gpu, record.op, record.problem}, record.is_fallback);
    const bool keeps_old = how == Merge::kKeepBetter && old && old->revision == record.revision &&
                           !outranks(record, *old) && cache_.cubin(old->cubin_key, old->compiler);
    if (!keeps_old) cache_.put_winner(record);
    return keeps_old ? *old : record;
  };
  const std::lock_guard lock(mutex_);
  write([&] {
    cache_.put_operation(operation);
    for (const Pending& one : carried) put(one, Merge::kKeepBetter);
    for (const Pending& one : fallbacks) put(one, general ? Merge::kReplace : Merge::kKeepBetter);
    for (const Pending& one : pending) standing.push_back(put(one, merge));
  });
  adopted_revisions_.insert(operation.name + operation.revision);
  return standing;
}

}  // namespace wt
