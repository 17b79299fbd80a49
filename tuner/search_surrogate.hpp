#pragma once

#include "tuner/search_similarity.hpp"

namespace wt {

// Replaces times by their ranks, spread like a standard normal sample, the fastest highest. So a few very slow configs
// cannot hide the differences among the fast ones. NaN stays NaN.
std::vector<double> normal_scores(const std::vector<double>& times);

// Half of that, and half the speed in standard deviations from the mean. Ranks alone hide how far a leader is ahead.
std::vector<double> blended_scores(const std::vector<double>& times);

// A Gaussian process that predicts scores from those of its samples. It predicts only for a shortlist, and keeps its
// Cholesky factor applied to that list, so that one more sample costs one pass over it.
//
// Scores come in the order of samples(). One that is NaN is not known yet: it is taken to be as predicted, which
// steers the next proposals elsewhere.
class Surrogate {
 public:
  static constexpr std::size_t kShortlist = 1024;

  explicit Surrogate(const SearchSpace& space);

  [[nodiscard]] const Similarity& similarity() const { return similarity_; }
  [[nodiscard]] float prior_score(std::size_t candidate) const { return prior_scores_[candidate]; }
  [[nodiscard]] const std::vector<std::size_t>& samples() const { return samples_; }
  [[nodiscard]] const std::vector<std::size_t>& shortlist() const { return shortlist_; }

  // Starts again from these samples, and learns from their scores which features matter. Empties the shortlist.
  void fit(const std::vector<std::size_t>& samples, const std::vector<double>& scores);
  void set_shortlist(std::vector<std::size_t> shortlist);
  void add_sample(std::size_t candidate);

  // By how much each of the shortlist is expected to beat the best score.
  std::vector<float> expected_improvements(const std::vector<double>& scores);

 private:
  using ShortlistRow = std::array<float, kShortlist>;  // of a fixed size, so that its loops vectorise

  [[nodiscard]] float covariance(std::size_t first, std::size_t second) const;
  void factorise(const std::vector<std::size_t>& samples);
  void extend_projections();
  [[nodiscard]] std::vector<double> whiten(const std::vector<double>& scores) const;
  [[nodiscard]] std::vector<double> likelihood_gradient(const std::vector<double>& scores) const;

  Similarity similarity_;
  std::vector<float> prior_scores_;
  std::vector<double> usual_weights_;  // the similarity's, and last the noise
  std::vector<double> weights_;

  std::vector<std::size_t> samples_;
  std::vector<std::vector<double>> factor_;  // lower triangular

  std::vector<std::size_t> shortlist_;
  std::vector<ShortlistRow> projections_;  // factor^-1 * covariance(samples, shortlist)
  ShortlistRow variances_{};
};

}  // namespace wt
