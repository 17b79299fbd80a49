#include "tuner/finalists.hpp"

namespace wt {

std::optional<std::size_t> pick_winner(const std::vector<Verdict>& finals, const std::vector<std::size_t>& favoured) {
  constexpr double kTie = 1.002;
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < finals.size(); ++i) {
    if (finals[i].outcome == Outcome::kOk && (!best || finals[i].time_us < finals[*best].time_us)) best = i;
  }
  if (!best) return std::nullopt;
  for (const std::size_t i : favoured) {
    if (finals[i].outcome == Outcome::kOk && finals[i].time_us <= kTie * finals[*best].time_us) return i;
  }
  return best;
}

}  // namespace wt
