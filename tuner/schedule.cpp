#include "tuner/schedule.hpp"

#include <algorithm>
#include <cmath>

namespace wt {
namespace {

// Cubins of earlier problems are tried before the first new ones are chosen, since those choices are the costly ones.
constexpr std::size_t kEvaluationsBeforeCompiling = 32;

// Shares of the evaluations: those that need not wait for compilers, and those that are kept for the last cubins.
constexpr double kHeadStart = 0.2;
constexpr double kReserve = 0.2;

}  // namespace

double Schedule::seconds_of(const std::vector<std::size_t>& candidates) const {
  double sum = 0;
  for (const std::size_t candidate : candidates) sum += search_.compile_seconds(candidate);
  return sum;
}

void Schedule::note_best(double time) {
  constexpr double kClearGain = 0.995;
  if (time >= kClearGain * last_gain_) return;
  last_gain_ = time;
  settles_at_ = measured_ + effort_.patience;
}

bool Schedule::has_room() const {
  const bool is_settled =
      effort_.patience > 0 && measured_ >= settles_at_ && compiling_.empty() && search_.has_success();
  return promised_ < effort_.evaluations && !is_settled;
}

bool Schedule::may_compile() const {
  if (!has_room()) return false;
  const bool has_funds = seconds_of(charged_) < effort_.compiler_seconds;
  if (search_.offers(CubinState::kReady)) {
    return has_funds && (starts_cold_ || measured_ >= std::min(kEvaluationsBeforeCompiling, effort_.evaluations / 5));
  }
  return has_funds || !effort_.stops_with_compilers || (!search_.has_success() && compiling_.empty() && ready_.empty());
}

std::optional<std::size_t> Schedule::next_to_compile() {
  const auto candidate = may_compile() ? search_.propose(CubinState::kAbsent) : std::nullopt;
  if (!candidate) return std::nullopt;
  charged_.push_back(*candidate);
  compiling_.push_back(*candidate);
  ++promised_;
  return candidate;
}

bool Schedule::insist_on(std::size_t candidate) {
  const bool is_new = search_.cubin_of(candidate) == CubinState::kAbsent;
  if (!has_room() || !search_.claim(candidate)) return false;
  if (is_new) charged_.push_back(candidate);
  awaited_.push_back(candidate);
  compiling_.push_back(candidate);
  ++promised_;
  return true;
}

void Schedule::compiled(std::size_t candidate) {
  std::erase(compiling_, candidate);
  std::erase(awaited_, candidate);
  search_.set_cubin_ready(candidate);
  ready_.push_back(candidate);
  settles_at_ = std::max(settles_at_, measured_ + ready_.size() + effort_.patience / 4);
}

bool Schedule::is_ahead_of_compilers() const {
  if (compiling_.empty() || std::isinf(effort_.compiler_seconds)) return false;
  const double compiled = std::max(seconds_of(charged_) - seconds_of(compiling_), 0.) / effort_.compiler_seconds;
  const double share = kHeadStart + (1 - kHeadStart - kReserve) * std::min(compiled, 1.);
  return static_cast<double>(measured_) >= share * static_cast<double>(effort_.evaluations);
}

std::optional<std::size_t> Schedule::next_to_measure() {
  std::optional<std::size_t> next;
  if (!ready_.empty()) {
    next = ready_.front();
    ready_.pop_front();
  } else if (has_room() && (starts_cold_ || awaited_.empty()) && !is_ahead_of_compilers()) {
    next = search_.propose(CubinState::kReady);
    promised_ += next ? 1 : 0;
  }
  measured_ += next ? 1 : 0;
  return next;
}

}  // namespace wt
