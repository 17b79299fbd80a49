#include "tuner/exploration.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "tuner/search_space.hpp"

namespace wt {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kEvaluationTime{2};
constexpr Seconds kFinalsTime{0.15};

std::optional<double> time_of(const Verdict& verdict) {
  return verdict.outcome == Outcome::kOk ? std::optional(verdict.time_us) : std::nullopt;
}

Effort effort_left(const Candidates& candidates, Effort effort) {
  effort.evaluations = std::min(effort.evaluations - std::min(candidates.spent, effort.evaluations),
                                candidates.configs.size() - candidates.verdicts.size());
  return effort;
}

// How many configs will have been measured in the end, as far as the search needs to know.
std::size_t expected_count(const Candidates& candidates, const Allowance& allowance) {
  if (allowance.effort.stops_with_compilers) return 0;
  if (!allowance.until) return allowance.effort.evaluations;
  return candidates.verdicts.size() + std::max<std::int64_t>((*allowance.until - Clock::now()) / kEvaluationTime, 1);
}

class Exploration {
 public:
  Exploration(Examiner& examiner, Candidates& candidates, const Allowance& allowance, const SearchSpace& space)
      : examiner_(examiner),
        candidates_(candidates),
        until_(allowance.until),
        effort_(effort_left(candidates, allowance.effort)),
        search_(space, expected_count(candidates, allowance), hash_bytes(examiner.key().problem)) {
    std::set<std::uint32_t> groups;
    for (std::size_t candidate = 0; candidate < space.size(); ++candidate) {
      if (!groups.insert(space.groups[candidate]).second) continue;
      const CompileJob job = job_of(candidate);
      if (examiner.store().has_cubin(job.key)) search_.set_cubin_ready(candidate);
      learn_cost(candidate, job);
    }
    for (const auto& [candidate, verdict] : candidates.verdicts) observe(candidate, verdict);
    schedule_ = std::make_unique<Schedule>(search_, effort_);
  }

  std::size_t run(Progress& progress) {
    for (const std::size_t seed : candidates_.seeds) insist_on(seed);
    for (const std::size_t hint : candidates_.hints) {
      if (search_.may_win(hint)) insist_on(hint);
    }
    const std::string title = title_of(examiner_.task());
    double reported = 0;
    while ((std::isinf(best_us_) || lacks_default() || share_done() < 1) && step()) {
      const double before = std::exchange(reported, share_done());
      progress.advance(
          reported - before,
          std::isinf(best_us_) ? title : fmt::format("{}: {} measured, best {:.2f} us", title, measured_, best_us_));
    }
    progress.advance(1 - reported, title);
    return measured_;
  }

 private:
  // Measures one candidate, or waits a moment for the compilers. False when there is nothing more to do.
  bool step() {
    check_interrupt();
    collect_cubins();
    if (!upcoming_) upcoming_ = schedule_->next_to_measure();
    if (const auto next = std::exchange(upcoming_, std::nullopt)) {
      const Verdict verdict = examiner_.screen(candidates_.configs[*next], best_us_, [&] {
        start_compiler();  // only one, so that these choices see the times that have just come in
        upcoming_ = schedule_->next_to_measure();
      });
      observe(*next, candidates_.verdicts[*next] = verdict);
      ++measured_;
      schedule_->note_best(best_us_);
      return true;
    }
    while (start_compiler()) {
    }
    if (!compiling_.empty()) compiling_.begin()->second.wait_for(std::chrono::milliseconds(2));
    return !compiling_.empty();
  }

  bool start_compiler() {
    const bool is_free = compiling_.empty() || examiner_.store().has_idle_compiler();
    const auto next = is_free ? schedule_->next_to_compile() : std::nullopt;
    if (next) compiling_[*next] = examiner_.cubin(candidates_.configs[*next]);
    return next.has_value();
  }

  void insist_on(std::size_t candidate) {
    if (schedule_->insist_on(candidate)) compiling_[candidate] = examiner_.cubin(candidates_.configs[candidate]);
  }

  void collect_cubins() {
    std::erase_if(compiling_, [&](const auto& entry) {
      if (!is_ready(entry.second)) return false;
      learn_cost(entry.first, job_of(entry.first));
      schedule_->compiled(entry.first);
      return true;
    });
  }

  [[nodiscard]] CompileJob job_of(std::size_t candidate) const {
    const Config& config = candidates_.configs[candidate];
    return compile_job(examiner_.operation(), config, examiner_.values());
  }

  void learn_cost(std::size_t candidate, const CompileJob& job) {
    if (const auto seconds = examiner_.store().usual_seconds(job)) search_.set_compile_seconds(candidate, *seconds);
  }

  void observe(std::size_t candidate, const Verdict& verdict) {
    search_.observe(candidate, time_of(verdict));
    best_us_ = std::min(best_us_, time_of(verdict).value_or(INFINITY));
  }

  // However short the time, a winner is compared with the default.
  [[nodiscard]] bool lacks_default() const {
    return until_ && candidates_.usual && !candidates_.verdicts.contains(*candidates_.usual);
  }

  [[nodiscard]] double share_done() const {
    const double counted =
        effort_.evaluations > 0 ? static_cast<double>(measured_) / static_cast<double>(effort_.evaluations) : 1;
    if (!until_) return counted;
    const Seconds for_search = std::max<Seconds>(*until_ - started_at_ - kFinalsTime, kEvaluationTime);
    return std::clamp((Clock::now() - started_at_) / for_search, counted, 1.);
  }

  Examiner& examiner_;
  Candidates& candidates_;
  Clock::time_point started_at_ = Clock::now();
  std::optional<Clock::time_point> until_;
  Effort effort_;
  Search search_;
  std::unique_ptr<Schedule> schedule_;
  std::map<std::size_t, CubinFuture> compiling_;
  std::optional<std::size_t> upcoming_;  // chosen while the GPU worked
  std::size_t measured_ = 0;
  double best_us_ = INFINITY;
};

}  // namespace

std::size_t explore(Examiner& examiner, Candidates& candidates, const Allowance& allowance, Progress& progress) {
  const SearchSpace space = describe_configs(examiner.operation(), examiner.values(), candidates.configs);
  return Exploration(examiner, candidates, allowance, space).run(progress);
}

}  // namespace wt
