#include "tuner/search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace wt {

Search::Search(SearchSpace space, std::size_t budget, std::uint64_t seed)
    : space_(std::move(space)), budget_(budget), random_(seed), claimed_(space_.size()), order_(space_.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::shuffle(order_, random_);
}

bool Search::claim(std::size_t candidate) {
  if (claimed_[candidate]) return false;
  claimed_[candidate] = true;
  ++claims_;
  return true;
}

void Search::observe(std::size_t candidate, std::optional<double> time) {
  claim(candidate);
  if (time) ranking_.insert(std::ranges::upper_bound(ranking_, std::pair(*time, candidate)), {*time, candidate});
}

// Samples at random at first. Then it takes the open candidate nearest to one of the best, under random weights.
std::optional<std::size_t> Search::propose() {
  while (!order_.empty() && claimed_[order_.back()]) order_.pop_back();
  if (order_.empty()) return std::nullopt;
  std::size_t chosen = order_.back();
  if (!ranking_.empty() && claims_ >= budget_ / 4 && budget_ < space_.size()) {
    const double greed = 0.05 + 0.4 * std::min(1., static_cast<double>(claims_) / static_cast<double>(budget_));
    const std::size_t rank = std::min(std::geometric_distribution<std::size_t>(greed)(random_), ranking_.size() - 1);
    const float* parent = &space_.features[ranking_[rank].second * space_.width];
    std::vector<float> weights(space_.width);
    for (float& weight : weights) weight = std::lognormal_distribution<float>(0, 1.5)(random_);
    float least = INFINITY;
    for (std::size_t candidate = 0; candidate < claimed_.size(); ++candidate) {
      float distance = 0;
      const float* row = &space_.features[candidate * space_.width];
      for (std::size_t i = 0; i < space_.width; ++i) distance += weights[i] * std::abs(row[i] - parent[i]);
      if (distance >= least || claimed_[candidate]) continue;
      least = distance;
      chosen = candidate;
    }
  }
  claim(chosen);
  return chosen;
}

}  // namespace wt
