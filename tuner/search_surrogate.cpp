#include "tuner/search_surrogate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace wt {
namespace {

constexpr double kUsualNoise = 0.02;
constexpr double kLeastNoise = 1e-4;  // keeps the factor sound when two samples look the same
constexpr float kOffsetVariance = 1;

// The samples crowd around the leaders, which makes the model too sure of the rest.
constexpr double kCaution = 2;

// A score follows the prior's with about this slope. The samples may overrule that, and even reverse it.
constexpr float kPriorSlope = 0.3F;
constexpr float kPriorSlopeVariance = 0.1F;

// Each fit goes on from the weights of the last, so a few steps are enough.
constexpr int kFitSteps = 3;
constexpr double kLongestStep = 0.5;  // in the logarithm of a weight

// Tukey's approximation.
double normal_quantile(double share) { return 4.91 * (std::pow(share, 0.14) - std::pow(1 - share, 0.14)); }

double dot(const std::vector<double>& first, const std::vector<double>& second, std::size_t end,
           std::size_t begin = 0) {
  return std::transform_reduce(first.data() + begin, first.data() + end, second.data() + begin, 0.);
}

// The variance that the scores have in units of the covariance.
double scale_of(const std::vector<double>& whitened, const std::vector<double>& scores) {
  const auto known = std::ranges::count_if(scores, [](double score) { return !std::isnan(score); });
  return dot(whitened, whitened, whitened.size()) / static_cast<double>(known) + 1e-9;
}

float expected_excess(float mean, float deviation) {
  const float z = mean / deviation / std::numbers::sqrt2_v<float>;
  return (mean * std::erfc(-z) + deviation * std::exp(-z * z) * std::sqrt(2 / std::numbers::pi_v<float>)) / 2;
}

}  // namespace

std::vector<double> normal_scores(const std::vector<double>& times) {
  std::vector<std::pair<double, std::size_t>> ranking;
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (!std::isnan(times[i])) ranking.emplace_back(times[i], i);
  }
  std::ranges::sort(ranking);
  std::vector<double> scores(times.size(), NAN);
  for (std::size_t first = 0, end = 0; first < ranking.size(); first = end) {
    while (end < ranking.size() && ranking[end].first == ranking[first].first) ++end;
    const double score = -normal_quantile(static_cast<double>(first + end) / static_cast<double>(2 * ranking.size()));
    for (std::size_t tied = first; tied < end; ++tied) scores[ranking[tied].second] = score;
  }
  return scores;
}

std::vector<double> blended_scores(const std::vector<double>& times) {
  const auto speed_of = [](double time) { return 1 / std::max(time, 1e-9); };  // NaN stays NaN
  double count = 0;
  double mean = 0;
  double squares = 0;
  for (const double time : times) {
    if (std::isnan(time)) continue;
    const double step = speed_of(time) - mean;
    mean += step / ++count;
    squares += step * (speed_of(time) - mean);
  }
  std::vector<double> scores = normal_scores(times);
  for (std::size_t i = 0; i < times.size() && squares > 0; ++i)
    scores[i] = (scores[i] + (speed_of(times[i]) - mean) / std::sqrt(squares / count)) / 2;
  return scores;
}

Surrogate::Surrogate(const SearchSpace& space) : similarity_(space), usual_weights_(similarity_.usual_weights()) {
  usual_weights_.push_back(kUsualNoise);
  weights_ = usual_weights_;
  std::vector<double> guesses;
  guesses.reserve(space.prior.size());
  for (const float guess : space.prior) guesses.push_back(guess > 0 ? guess : NAN);
  for (const double score : normal_scores(guesses)) prior_scores_.push_back(std::isnan(score) ? 0 : score);
  prior_scores_.resize(space.size());
}

float Surrogate::covariance(std::size_t first, std::size_t second) const {
  return similarity_(first, second) + kOffsetVariance +
         kPriorSlopeVariance * prior_scores_[first] * prior_scores_[second];
}

void Surrogate::fit(const std::vector<std::size_t>& samples, const std::vector<double>& scores) {
  factorise(samples);
  for (int step = 0; step < kFitSteps; ++step) {
    const std::vector<double> gradient = likelihood_gradient(scores);
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      // A log-normal prior holds each weight near its usual value while the samples are few.
      const double slope = gradient[i] * weights_[i] - std::log(weights_[i] / usual_weights_[i]);
      weights_[i] *= std::exp(kLongestStep * slope / std::hypot(1, slope));
    }
    similarity_.set_weights(weights_);
    factorise(samples);
  }
  set_shortlist({});
}

void Surrogate::factorise(const std::vector<std::size_t>& samples) {
  samples_.clear();
  factor_.clear();
  for (const std::size_t candidate : samples) add_sample(candidate);
}

void Surrogate::add_sample(std::size_t candidate) {
  const std::size_t count = samples_.size();
  std::vector<double> row(count + 1);
  for (std::size_t i = 0; i < count; ++i)
    row[i] = (covariance(candidate, samples_[i]) - dot(row, factor_[i], i)) / factor_[i][i];
  const double unexplained = std::max(covariance(candidate, candidate) - dot(row, row, count), 0.);
  row[count] = std::sqrt(unexplained + weights_.back() + kLeastNoise);
  samples_.push_back(candidate);
  factor_.push_back(std::move(row));
}

// factor^-1 * (scores - what the prior expects)
std::vector<double> Surrogate::whiten(const std::vector<double>& scores) const {
  std::vector<double> whitened(scores.size());
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (std::isnan(scores[i])) continue;
    whitened[i] = (scores[i] - kPriorSlope * prior_scores_[samples_[i]] - dot(whitened, factor_[i], i)) / factor_[i][i];
  }
  return whitened;
}

// Of the log marginal likelihood, by each weight: trace((a a^T / scale - K^-1) dK) / 2, where a = K^-1 scores.
std::vector<double> Surrogate::likelihood_gradient(const std::vector<double>& scores) const {
  const std::size_t count = samples_.size();
  const std::vector<double> whitened = whiten(scores);
  const double scale = scale_of(whitened, scores);

  // The columns of factor^-1, each zero above the diagonal.
  std::vector<std::vector<double>> inverse(count, std::vector<double>(count));
  std::vector<double> a(count);
  for (std::size_t j = 0; j < count; ++j) {
    for (std::size_t i = j; i < count; ++i)
      inverse[j][i] = ((i == j ? 1 : 0) - dot(factor_[i], inverse[j], i, j)) / factor_[i][i];
    a[j] = dot(inverse[j], whitened, count);
  }

  std::vector<double> gradient(weights_.size());
  for (std::size_t i = 0; i < count; ++i) {
    const auto pull = [&](std::size_t j) { return a[i] * a[j] / scale - dot(inverse[i], inverse[j], count, i); };
    gradient.back() += pull(i) / 2;
    for (std::size_t j = 0; j < i; ++j)
      similarity_.add_differences(samples_[i], samples_[j], -pull(j) * similarity_(samples_[i], samples_[j]), gradient);
  }
  return gradient;
}

void Surrogate::set_shortlist(std::vector<std::size_t> shortlist) {
  shortlist_ = std::move(shortlist);
  projections_.clear();
  for (std::size_t i = 0; i < shortlist_.size(); ++i) variances_[i] = covariance(shortlist_[i], shortlist_[i]);
}

void Surrogate::extend_projections() {
  const std::size_t sample = projections_.size();
  ShortlistRow row{};
  for (std::size_t i = 0; i < shortlist_.size(); ++i) row[i] = covariance(samples_[sample], shortlist_[i]);
  for (std::size_t earlier = 0; earlier < sample; ++earlier) {
    const auto share = static_cast<float>(factor_[sample][earlier]);
    for (std::size_t i = 0; i < kShortlist; ++i) row[i] -= share * projections_[earlier][i];
  }
  const auto reciprocal = static_cast<float>(1 / factor_[sample][sample]);
  for (std::size_t i = 0; i < kShortlist; ++i) {
    row[i] *= reciprocal;
    variances_[i] -= row[i] * row[i];
  }
  projections_.push_back(row);
}

std::vector<float> Surrogate::expected_improvements(const std::vector<double>& scores) {
  while (projections_.size() < samples_.size()) extend_projections();
  const std::vector<double> whitened = whiten(scores);
  ShortlistRow means{};
  double best = -INFINITY;
  for (std::size_t sample = 0; sample < samples_.size(); ++sample) {
    best = std::fmax(best, scores[sample]);
    const auto share = static_cast<float>(whitened[sample]);
    for (std::size_t i = 0; i < kShortlist; ++i) means[i] += share * projections_[sample][i];
  }
  const auto scale = static_cast<float>(kCaution * scale_of(whitened, scores));
  std::vector<float> improvements(shortlist_.size());
  for (std::size_t i = 0; i < shortlist_.size(); ++i) {
    improvements[i] = expected_excess(means[i] + kPriorSlope * prior_scores_[shortlist_[i]] - static_cast<float>(best),
                                      std::sqrt(std::max(variances_[i], 1e-6F) * scale));
  }
  return improvements;
}

}  // namespace wt
