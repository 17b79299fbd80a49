#include "tuner/problem_tuner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "tuner/finalists.hpp"
#include "tuner/harness.hpp"
#include "tuner/search_space.hpp"

namespace wt {
namespace {

constexpr std::size_t kFinalists = 6;
constexpr std::size_t kOldLeaders = 8;
constexpr Seconds kSaveInterval{0.5};
constexpr std::chrono::milliseconds kEvaluationTime{2};
constexpr Seconds kFinalsTime{0.25};

std::optional<double> time_of(const Verdict& verdict) {
  return verdict.outcome == Outcome::kOk ? std::optional(verdict.time_us) : std::nullopt;
}

// A launch may have failed for want of memory, and a longer deadline may be enough.
bool deserves_retry(const Verdict& verdict, Seconds deadline) {
  return verdict.outcome == Outcome::kNoLaunch ||
         (verdict.outcome == Outcome::kTimeout && verdict.time_us < deadline.count() * 1e6);
}

// A stored config, if the operation still offers it for this call.
std::optional<Config> still_offered(const Operation& operation, Values values, const auto& record) {
  try {
    const Config config = parse_config(operation, record.template_name, record.config, &values);
    return broken_requirement(operation, config, values) == nullptr ? std::optional(config) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

ProblemTuner::ProblemTuner(Store& store, Measurer& measurer, Progress& progress, const TuneSettings& settings,
                           const Gpu& gpu, TuneResult& result)
    : store_(store),
      measurer_(measurer),
      progress_(progress),
      settings_(settings),
      result_(result),
      operation_(*result.task.operation),
      key_{gpu, operation_.name, problem_text(operation_, result.task.problem)},
      values_(problem_values(operation_, result.task.problem, gpu)),
      title_(operation_.name + " " + brief_text(operation_, result.task.problem)),
      harness_(store.cubin(harness_job(gpu.arch))),
      reference_(store.cubin(compile_job(operation_, operation_.reference, values_))) {}

void ProblemTuner::run(const std::vector<Config>& hints, const Allowance& allowance) {
  allowance_ = allowance;
  store_.compile_fallback(operation_, key_.gpu, result_.task.problem.options);
  recall(hints);
  std::size_t expected = allowance.evaluations;
  if (allowance.until)
    expected = verdicts_.size() + std::max<std::int64_t>((*allowance.until - started_at_) / kEvaluationTime, 1);
  Search search(describe_configs(operation_, values_, configs_), expected, hash_bytes(key_.problem));
  for (const auto& [candidate, verdict] : verdicts_) search.observe(candidate, time_of(verdict));
  try {
    // However short the time, the search goes on until one candidate works.
    for (fill_queue(search); !queue_.empty() && (share_done() < 1 || std::isinf(best_us_)); fill_queue(search))
      measure_next(search);
    progress_.advance(1 - share_reported_, title_);
    decide();
  } catch (...) {
    save();
    throw;
  }
}

// Takes up earlier measurements that still hold. The best of those that do not are measured again first.
void ProblemTuner::recall(const std::vector<Config>& hints) {
  std::vector<std::pair<Config, Verdict>> valid;
  std::vector<std::pair<double, Config>> outdated;
  std::size_t spent = 0;
  for (const Measurement& old : store_.read([&](const Cache& cache) { return cache.measurements(key_); })) {
    const auto config = still_offered(operation_, values_, old);
    if (!config || deserves_retry(old.verdict, settings_.deadline)) continue;
    if (old.compiler == compiler_version() && old.fingerprint == fingerprint(operation_, *config, values_)) {
      valid.emplace_back(*config, old.verdict);
      spent += old.revision == operation_.revision ? 1 : 0;
    } else if (old.verdict.outcome == Outcome::kOk) {
      outdated.emplace_back(old.verdict.time_us, *config);
    }
  }
  std::ranges::sort(outdated);
  outdated.resize(std::min(outdated.size(), kOldLeaders));

  configs_ = enumerate_configs(operation_, values_);
  std::optional<Config> default_one;
  for (std::uint32_t i = 0; i < operation_.templates.size() && !default_one; ++i) {
    Values values = values_;
    default_one = default_config(operation_, i, values);
  }
  const auto stored = store_.read([&](const Cache& cache) { return cache.winner(key_); });
  const auto incumbent = stored ? still_offered(operation_, values_, *stored) : std::nullopt;
  std::vector<Config> seeds;
  for (const auto& config : {default_one, incumbent}) {
    if (config) seeds.push_back(*config);
  }
  for (const auto& [time, config] : outdated) seeds.push_back(config);
  seeds.insert(seeds.end(), hints.begin(), hints.end());

  // Preferences narrow the search, but do not shut out a config that has already done well.
  std::vector<Config> extra = seeds;
  for (const auto& [config, verdict] : valid) extra.push_back(config);
  auto general = fallback_config(operation_, result_.task.problem.options, key_.gpu);
  if (Values values = values_; general && broken_requirement(operation_, *general, values) != nullptr) general.reset();
  if (general) extra.push_back(*general);
  std::ranges::sort(extra);
  std::vector<Config> all;
  std::ranges::set_union(configs_, extra, std::back_inserter(all));
  all.erase(std::unique(all.begin(), all.end()), all.end());
  configs_ = std::move(all);

  for (const auto& [config, verdict] : valid) {
    verdicts_[place_of(config)] = verdict;
    best_us_ = std::min(best_us_, time_of(verdict).value_or(INFINITY));
  }
  for (const Config& config : seeds) seeds_.push_back(place_of(config));
  if (default_one) default_ = place_of(*default_one);
  if (general) fallback_ = place_of(*general);
  if (incumbent) incumbent_ = place_of(*incumbent);
  result_.space = configs_.size();
  planned_ =
      std::min(allowance_.evaluations - std::min(spent, allowance_.evaluations), configs_.size() - verdicts_.size());
}

std::size_t ProblemTuner::place_of(const Config& config) const {
  return std::ranges::lower_bound(configs_, config) - configs_.begin();
}

double ProblemTuner::share_done() const {
  const double counted = static_cast<double>(result_.measured) / static_cast<double>(planned_);
  if (!allowance_.until) return counted;
  const Seconds for_search = std::max<Seconds>(*allowance_.until - started_at_ - kFinalsTime, kEvaluationTime);
  return std::clamp((std::chrono::steady_clock::now() - started_at_) / for_search, counted, 1.);
}

// Proposes only until something is ready to measure or every compiler is busy, so that proposals see the latest times.
void ProblemTuner::fill_queue(Search& search) {
  while (result_.measured + queue_.size() < planned_ && std::ssize(queue_) < 4 * std::int64_t{store_.jobs()} &&
         std::ranges::none_of(queue_, is_ready, &Queued::cubin)) {
    while (!seeds_.empty() && !search.claim(seeds_.front())) seeds_.pop_front();
    const auto candidate = seeds_.empty() ? search.propose() : seeds_.front();
    if (!candidate) return;
    queue_.push_back({*candidate, store_.cubin(operation_, configs_[*candidate], values_)});
  }
}

void ProblemTuner::measure_next(Search& search) {
  check_interrupt();
  const auto ready = std::ranges::find_if(queue_, is_ready, &Queued::cubin);
  if (ready == queue_.end()) {
    queue_.front().cubin.wait_for(std::chrono::milliseconds(2));
    return;
  }
  const Queued next = *ready;
  queue_.erase(ready);
  ++result_.measured;
  const Verdict verdict = screen(next, [&] { fill_queue(search); });
  record(next.candidate, verdict);
  search.observe(next.candidate, time_of(verdict));
  best_us_ = std::min(best_us_, time_of(verdict).value_or(INFINITY));

  const bool was_costly = verdict.outcome == Outcome::kFault || verdict.outcome == Outcome::kTimeout;
  if (was_costly || std::chrono::steady_clock::now() - saved_at_ > kSaveInterval) save();
  const double reported = std::exchange(share_reported_, share_done());
  progress_.advance(share_reported_ - reported,
                    fmt::format("{}: {} measured, best {:.2f} us", title_, result_.measured, best_us_));
}

Verdict ProblemTuner::screen(const Queued& queued, const std::function<void()>& meanwhile) {
  if (const auto failure = compile_failure(queued.cubin)) return *failure;
  load_problem();
  return measurer_.screen({configs_[queued.candidate], &queued.cubin.get()}, best_us_, meanwhile);
}

void ProblemTuner::load_problem() {
  if (!problem_is_loaded_) measurer_.set_problem(operation_, result_.task.problem, harness_.get(), reference_.get());
  problem_is_loaded_ = true;
}

void ProblemTuner::record(std::size_t candidate, const Verdict& verdict) {
  const Config& config = configs_[candidate];
  verdicts_[candidate] = verdict;
  unsaved_.push_back(make_measurement(operation_, config, values_, verdict));
}

void ProblemTuner::save() {
  if (!unsaved_.empty()) store_.save(key_, std::exchange(unsaved_, {}));
  saved_at_ = std::chrono::steady_clock::now();
}

// The candidates that work, fastest first.
std::vector<std::size_t> ProblemTuner::ranking() const {
  std::vector<std::size_t> working;
  for (const auto& [candidate, verdict] : verdicts_) {
    if (verdict.outcome == Outcome::kOk) working.push_back(candidate);
  }
  std::ranges::stable_sort(working, {}, [&](std::size_t candidate) { return verdicts_.at(candidate).time_us; });
  return working;
}

std::vector<std::size_t> ProblemTuner::choose_finalists() const {
  std::vector<std::size_t> finalists;
  for (const std::size_t candidate : ranking()) {
    if (finalists.size() < kFinalists || candidate == default_ || candidate == incumbent_)
      finalists.push_back(candidate);
  }
  return finalists;
}

// The table's general kernel serves the calls that no winner can take, so it must be right too. If the usual one is
// not, the best general config that is takes its place.
std::optional<ResolvedWinner> ProblemTuner::replacement_fallback() {
  if (!fallback_) return std::nullopt;
  if (!verdicts_.contains(*fallback_))
    record(*fallback_, screen({*fallback_, store_.cubin(operation_, configs_[*fallback_], values_)}));
  const Verdict& usual = verdicts_[*fallback_];
  if (usual.outcome == Outcome::kOk || usual.outcome == Outcome::kTimeout) return std::nullopt;
  for (const std::size_t candidate : ranking()) {
    if (template_of(operation_, configs_[candidate]).is_general)
      return measured_winner(candidate, verdicts_[candidate].time_us);
  }
  reject("no general config works, so calls of other shapes could fail; {}", rejection(*fallback_));
}

ResolvedWinner ProblemTuner::measured_winner(std::size_t candidate, double time_us) const {
  ResolvedWinner winner = make_winner(operation_, key_.gpu, result_.task.problem, configs_[candidate]);
  winner.record.origin = Origin::kMeasured;
  winner.record.time_us = time_us;
  return winner;
}

std::string ProblemTuner::rejection(std::size_t candidate) const {
  return fmt::format("{} {}: {}", template_of(operation_, configs_[candidate]).name,
                     config_text(operation_, configs_[candidate]), verdicts_.at(candidate).detail);
}

void ProblemTuner::decide() {
  // Finalists that fail their second check make way for the next best.
  for (auto finalists = choose_finalists(); !finalists.empty() && !result_.winner; finalists = choose_finalists()) {
    std::vector<CubinFuture> cubins;
    std::vector<Contender> contenders;
    cubins.reserve(finalists.size());
    contenders.reserve(finalists.size());
    for (const std::size_t candidate : finalists)
      cubins.push_back(store_.cubin(operation_, configs_[candidate], values_));
    for (std::size_t i = 0; i < finalists.size(); ++i) contenders.push_back({configs_[finalists[i]], &cubins[i].get()});
    load_problem();
    const FinalTimes finals = measurer_.compare(contenders, verdicts_[finalists[0]].time_us, settings_.times_baseline);

    std::vector<std::size_t> favoured;
    double default_us = 0;
    for (std::size_t i = 0; i < finalists.size(); ++i) {
      if (finals.verdicts[i].outcome != Outcome::kOk) record(finalists[i], finals.verdicts[i]);
      if (finalists[i] == incumbent_) favoured.insert(favoured.begin(), i);
      if (finalists[i] == default_) favoured.push_back(i);
      if (finalists[i] == default_) default_us = time_of(finals.verdicts[i]).value_or(0);
    }
    const auto best = pick_winner(finals.verdicts, favoured);
    if (!best) continue;
    const std::optional<ResolvedWinner> general = replacement_fallback();
    save();
    ResolvedWinner winner = measured_winner(finalists[*best], finals.verdicts[*best].time_us);
    winner.record.default_us = default_us;
    winner.record.baseline_us = finals.baseline_us;
    winner.record.budget = static_cast<std::int64_t>(
        allowance_.until && verdicts_.size() < configs_.size() ? verdicts_.size() : allowance_.evaluations);
    result_.winner = store_.install(operation_, {winner}, Store::Merge::kReplace, general)[0];
  }

  for (const auto& [candidate, verdict] : verdicts_) {
    if (verdict.outcome != Outcome::kOk && result_.rejected++ == 0) result_.first_rejection = rejection(candidate);
  }
  if (!result_.winner)
    reject("all {} candidates were rejected; the first was {}", result_.rejected, result_.first_rejection);
}

}  // namespace wt
