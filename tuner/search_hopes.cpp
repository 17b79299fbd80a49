#include "tuner/search_hopes.hpp"

#include <algorithm>

namespace wt {
namespace {

constexpr double kHopeless = 1.5;          // times the least estimate of all
constexpr double kOutOfReach = 1.2;        // times the best time
constexpr std::size_t kTellingTimes = 16;  // before which the best time says little

}  // namespace

FamilyHopes::FamilyHopes(const SearchSpace& space, std::size_t families) : space_(space), families_(families) {
  for (std::size_t candidate = 0; candidate < space.size(); ++candidate) {
    const double estimate = space.prior.empty() ? 0 : space.prior[candidate];
    double& least = families_[space.families[candidate]].least_estimate;
    least = std::min(least, estimate);
    if (estimate > 0) least_estimate_ = std::min(least_estimate_, estimate);
  }
}

void FamilyHopes::observe(std::size_t candidate, double time) {
  ++observed_;
  best_time_ = std::min(best_time_, time);
  if (space_.prior.empty() || space_.prior[candidate] <= 0) return;
  double& ratio = families_[space_.families[candidate]].least_ratio;
  ratio = std::min(ratio, time / space_.prior[candidate]);
}

// A family gets its turn after all if the others fall short of their estimates, or if one of its own beats its
// estimate.
bool FamilyHopes::may_win(std::size_t family) const {
  const auto& [estimate, ratio] = families_[family];
  if (estimate <= kHopeless * least_estimate_) return true;
  return observed_ >= kTellingTimes && estimate * std::min(ratio, 1.) <= kOutOfReach * best_time_;
}

}  // namespace wt
