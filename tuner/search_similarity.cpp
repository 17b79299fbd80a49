#include "tuner/search_similarity.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace wt {
namespace {

constexpr std::array kUsualWeights{0.5, 0.05, 0.15};

// The distinct values in order, thinned evenly to at most `most`. The largest stays.
std::vector<float> levels_of(const std::vector<float>& column, std::size_t most) {
  std::set<float> distinct;
  for (const float value : column) distinct.insert(value);
  const std::vector<float> all(distinct.begin(), distinct.end());
  const std::size_t count = std::min(all.size(), most);
  std::vector<float> levels;
  for (std::size_t i = 1; i <= count; ++i) levels.push_back(all[i * all.size() / count - 1]);
  return levels;
}

}  // namespace

bool is_power_of_two_or_switch(float value) {
  int exponent = 0;
  return value <= 1 || std::frexp(value, &exponent) == 0.5F;
}

Similarity::Similarity(const SearchSpace& space) {
  std::vector<std::vector<std::uint8_t>> columns;
  const auto add = [&](const std::vector<float>& values, bool is_parameter) {
    const std::vector<float> levels = levels_of(values, kMaxLevels);
    if (levels.size() < 2) return;
    features_.push_back(describe(levels, is_parameter));
    auto& column = columns.emplace_back();
    for (const float value : values) column.push_back(std::ranges::lower_bound(levels, value) - levels.begin());
  };
  std::vector<float> values(space.size());
  for (std::size_t i = 0; i < space.width; ++i) {
    for (std::size_t row = 0; row < values.size(); ++row) values[row] = space.features[row * space.width + i];
    add(values, true);
  }
  add({space.families.begin(), space.families.end()}, false);
  add(space.prior, false);

  for (std::size_t row = 0; row < values.size(); ++row) {
    for (const auto& column : columns) levels_.push_back(column[row]);
  }
  tables_.resize(features_.size());
  set_weights(usual_weights());
}

Similarity::Feature Similarity::describe(const std::vector<float>& levels, bool is_parameter) {
  // Sizes matter by their ratios. Of other values only the order is known.
  const bool is_size = is_parameter && levels[0] > 0;
  const auto place = [&](std::size_t i) { return is_size ? std::log(double{levels[i]}) : static_cast<double>(i); };
  const double range = place(levels.size() - 1) - place(0);
  Feature feature{levels.size(), std::vector<Differences>(kMaxLevels * kMaxLevels)};
  for (std::size_t a = 0; a < levels.size(); ++a) {
    for (std::size_t b = 0; b < levels.size(); ++b) {
      if (a == b) continue;
      const auto distance = static_cast<float>((place(a) - place(b)) / range);
      const bool one_is_odd = is_power_of_two_or_switch(levels[a]) != is_power_of_two_or_switch(levels[b]);
      feature.differences[a * kMaxLevels + b] =
          levels.size() == 2 ? Differences{0.5F, 0, 0}
                             : Differences{distance * distance, 1, is_parameter && one_is_odd ? 1.F : 0.F};
    }
  }
  return feature;
}

std::vector<double> Similarity::usual_weights() const {
  std::vector<double> weights(features_.size() * kUsualWeights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = kUsualWeights[i % kUsualWeights.size()];
  return weights;
}

void Similarity::set_weights(std::span<const double> weights) {
  for (std::size_t i = 0; i < features_.size(); ++i) {
    const auto own = weights.subspan(i * kUsualWeights.size());
    for (std::size_t a = 0; a < features_[i].levels; ++a) {
      for (std::size_t pair = a * kMaxLevels; pair < a * kMaxLevels + features_[i].levels; ++pair) {
        const auto& [distance, unequal, odd] = features_[i].differences[pair];
        tables_[i][pair] = std::exp(-static_cast<float>(own[0] * distance + own[1] * unequal + own[2] * odd));
      }
    }
  }
}

void Similarity::add_differences(std::size_t first, std::size_t second, double factor, std::span<double> sums) const {
  const std::size_t width = features_.size();
  auto sum = sums.begin();
  for (std::size_t i = 0; i < width; ++i) {
    const std::size_t pair = levels_[first * width + i] * kMaxLevels + levels_[second * width + i];
    for (const float difference : features_[i].differences[pair]) *sum++ += factor * difference;
  }
}

}  // namespace wt
