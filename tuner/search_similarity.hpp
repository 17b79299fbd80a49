#pragma once

#include <array>
#include <span>

#include "tuner/search.hpp"

namespace wt {

bool is_power_of_two_or_switch(float value);

// How alike the times of two candidates are expected to be, from 0 to 1: exp(-sum of weighted differences). Each
// feature has few values, so this is a product of table entries.
class Similarity {
 public:
  explicit Similarity(const SearchSpace& space);

  float operator()(std::size_t first, std::size_t second) const {
    const std::uint8_t* rows = levels_.data() + first * features_.size();  // there may be no features
    const std::uint8_t* columns = levels_.data() + second * features_.size();
    float product = 1;
    for (std::size_t i = 0; i < features_.size(); ++i) product *= tables_[i][rows[i] * kMaxLevels + columns[i]];
    return product;
  }

  [[nodiscard]] std::vector<double> usual_weights() const;
  void set_weights(std::span<const double> weights);

  // Adds `factor` times each of the pair's differences to the entry of its weight.
  void add_differences(std::size_t first, std::size_t second, double factor, std::span<double> sums) const;

 private:
  static constexpr std::size_t kMaxLevels = 32;

  // Two values of a feature differ by their distance, by being unequal at all, and by only one being a power of two.
  using Differences = std::array<float, 3>;

  struct Feature {
    std::size_t levels = 0;
    std::vector<Differences> differences;  // for each pair of levels
  };

  static Feature describe(const std::vector<float>& levels, bool is_parameter);

  std::vector<Feature> features_;
  std::vector<std::uint8_t> levels_;  // a row for each candidate
  std::vector<std::array<float, kMaxLevels * kMaxLevels>> tables_;
};

}  // namespace wt
