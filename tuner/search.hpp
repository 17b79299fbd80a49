#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

namespace wt {

// Candidates as the search sees them: rows of numbers. Near rows are expected to have near times.
struct SearchSpace {
  std::size_t width = 0;
  std::vector<float> features;

  [[nodiscard]] std::size_t size() const { return width > 0 ? features.size() / width : 0; }
};

// Chooses which candidate to measure next. Several proposals may be out before their times come back.
class Search {
 public:
  Search(SearchSpace space, std::size_t budget, std::uint64_t seed);

  // Nothing, once every candidate has been proposed or observed.
  std::optional<std::size_t> propose();

  // Keeps a candidate from being proposed. Returns whether it was still open.
  bool claim(std::size_t candidate);

  // A candidate that failed has no time.
  void observe(std::size_t candidate, std::optional<double> time);

 private:
  SearchSpace space_;
  std::size_t budget_;
  std::mt19937_64 random_;
  std::vector<bool> claimed_;
  std::vector<std::size_t> order_;
  std::size_t claims_ = 0;
  std::vector<std::pair<double, std::size_t>> ranking_;
};

}  // namespace wt
