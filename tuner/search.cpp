#include "tuner/search.hpp"

#include <algorithm>
#include <cmath>

#include "tuner/search_surrogate.hpp"

namespace wt {
namespace {

constexpr std::size_t kClosed = SIZE_MAX;

constexpr std::size_t kOpening = 6;         // candidates before the model takes over
constexpr std::size_t kLeastSuccesses = 4;  // that the model needs
constexpr std::size_t kDrawsOfEachFamily = 2;
constexpr std::size_t kContestants = 32;

// These bound the cost of a proposal, whatever the budget.
constexpr std::size_t kMostSamples = 128;
constexpr std::size_t kMostPending = 64;
constexpr std::size_t kLeastRefitInterval = 8;
constexpr std::size_t kMostRefitInterval = 48;
constexpr std::size_t kGuidedPartOfSweep = 256;

constexpr std::size_t kLeaders = 6;
constexpr float kMostLeaderSimilarity = 0.6F;  // so that one plateau cannot supply them all
constexpr std::size_t kNearLeaders = Surrogate::kShortlist * 3 / 4;
constexpr std::size_t kShortlistContestants = 4;

constexpr float kNewCubinFactor = 0.8F;

// The fastest configs often lie next to those that exceed a limit, so a failure counts as slow, but not as the slowest.
constexpr double kFailureQuantile = 0.75;

// Warps, vectors and cache lines come in powers of two, so other sizes seldom win. A small value is more often a count,
// of stages or splits, and may well be odd.
float roundness_of(float value) {
  if (is_power_of_two_or_switch(value)) return 1;
  return value < 16 ? 0.8F : 0.35F;
}

// The better half of `most`, and an even spread of the rest.
std::vector<std::size_t> thinned(std::vector<std::size_t> ranking, std::size_t most) {
  if (ranking.size() <= most) return ranking;
  const std::size_t half = most / 2;
  for (std::size_t i = 0; i < half; ++i) ranking[half + i] = ranking[half + i * (ranking.size() - half) / half];
  ranking.resize(most);
  return ranking;
}

}  // namespace

Search::Search(SearchSpace space, std::size_t budget, std::uint64_t seed)
    : space_(std::move(space)),
      is_exhaustive_(budget >= space_.size()),
      random_(seed),
      model_(std::make_unique<Surrogate>(space_)),
      roundness_(space_.size(), 1),
      times_(space_.size(), NAN) {
  space_.families.resize(space_.size());
  space_.groups.resize(space_.size());
  for (std::size_t candidate = 0; candidate < space_.size(); ++candidate) {
    for (const float value : std::span(space_.features).subspan(candidate * space_.width, space_.width)) {
      roundness_[candidate] *= roundness_of(value);
    }
    const std::size_t family = space_.families[candidate];
    if (family >= open_.size()) open_.resize(family + 1);
    places_.push_back(open_[family].size());
    open_[family].push_back(candidate);
    if (space_.groups[candidate] >= is_compiled_.size()) is_compiled_.resize(space_.groups[candidate] + 1);
  }
  family_claims_.resize(open_.size());
}

Search::~Search() = default;

bool Search::is_open(std::size_t candidate) const { return places_[candidate] != kClosed; }

bool Search::claim(std::size_t candidate) {
  if (!is_open(candidate)) return false;
  std::vector<std::size_t>& family = open_[space_.families[candidate]];
  family[places_[candidate]] = family.back();
  places_[family.back()] = places_[candidate];
  family.pop_back();
  places_[candidate] = kClosed;

  claims_.push_back(candidate);
  ++family_claims_[space_.families[candidate]];
  is_compiled_[space_.groups[candidate]] = true;
  if (claims_.size() < next_refit_) model_->add_sample(candidate);
  return true;
}

void Search::observe(std::size_t candidate, std::optional<double> time) {
  claim(candidate);
  successes_ -= std::isfinite(times_[candidate]) ? 1 : 0;
  times_[candidate] = time.value_or(INFINITY);
  successes_ += std::isfinite(times_[candidate]) ? 1 : 0;
}

std::optional<std::size_t> Search::propose() {
  if (open_count() == 0) return std::nullopt;
  const bool is_sweeping = is_exhaustive_ && claims_.size() >= kGuidedPartOfSweep;
  const bool is_opening = claims_.size() < kOpening || successes_ < kLeastSuccesses || neglected_family();
  const std::size_t chosen = is_sweeping ? draw_any() : is_opening ? choose_opening() : choose_by_model();
  claim(chosen);
  return chosen;
}

std::size_t Search::draw_any() {
  std::size_t place = random_() % open_count();
  auto family = open_.begin();
  for (; place >= family->size(); ++family) place -= family->size();
  return (*family)[place];
}

// The most appealing of some open candidates of the family, by what is known without measuring.
std::size_t Search::draw_appealing(std::size_t family, std::size_t contestants) {
  std::pair<float, std::size_t> best{-1, 0};
  for (std::size_t i = 0; i < contestants; ++i) {
    const std::size_t candidate = open_[family][random_() % open_[family].size()];
    const float appeal = roundness_[candidate] * std::exp(model_->prior_score(candidate));
    if (appeal > best.first) best = {appeal, candidate};
  }
  return best.second;
}

// Every family gets its turns, however small it is.
std::optional<std::size_t> Search::neglected_family() const {
  for (std::size_t family = 0; family < open_.size(); ++family) {
    if (family_claims_[family] < kDrawsOfEachFamily && !open_[family].empty()) return family;
  }
  return std::nullopt;
}

// With a prior, the first draws are its favourites.
std::size_t Search::choose_opening() {
  const std::size_t family = neglected_family().value_or(space_.families[draw_any()]);
  const bool favours_prior = !space_.prior.empty() && claims_.size() < kOpening;
  return draw_appealing(family, std::max(kContestants, favours_prior ? open_[family].size() >> claims_.size() : 0));
}

std::size_t Search::choose_by_model() {
  if (claims_.size() >= next_refit_) refit();
  const std::vector<float> improvements = model_->expected_improvements(scores_of(model_->samples()));
  std::pair<float, std::size_t> best{0, kClosed};
  for (std::size_t i = 0; i < improvements.size(); ++i) {
    const std::size_t candidate = model_->shortlist()[i];
    const float worth =
        improvements[i] * roundness_[candidate] * (is_compiled_[space_.groups[candidate]] ? 1 : kNewCubinFactor);
    if (worth > best.first && is_open(candidate)) best = {worth, candidate};
  }
  return best.second != kClosed ? best.second : draw_any();
}

std::vector<double> Search::scores_of(const std::vector<std::size_t>& samples) const {
  std::vector<double> times;
  std::vector<double> successful;
  for (const std::size_t candidate : samples) {
    times.push_back(times_[candidate]);
    if (std::isfinite(times.back())) successful.push_back(times.back());
  }
  if (!successful.empty()) {
    std::ranges::sort(successful);
    const auto place = static_cast<std::size_t>(kFailureQuantile * static_cast<double>(successful.size()));
    std::ranges::replace(times, INFINITY, successful[place]);
  }
  return normal_scores(times);
}

void Search::refit() {
  std::vector<std::size_t> ranking;
  std::vector<std::size_t> pending;
  for (const std::size_t candidate : claims_) (std::isnan(times_[candidate]) ? pending : ranking).push_back(candidate);
  std::ranges::stable_sort(ranking, {}, [&](std::size_t candidate) { return times_[candidate]; });
  ranking = thinned(std::move(ranking), kMostSamples);

  model_->fit(ranking, scores_of(ranking));
  for (const std::size_t candidate : std::span(pending).last(std::min(pending.size(), kMostPending)))
    model_->add_sample(candidate);
  model_->set_shortlist(choose_shortlist(ranking));
  next_refit_ = claims_.size() + std::clamp(claims_.size() / 6, kLeastRefitInterval, kMostRefitInterval);
}

// The open candidates that are most like one of the leaders, and some from anywhere.
std::vector<std::size_t> Search::choose_shortlist(const std::vector<std::size_t>& ranking) {
  std::vector<std::size_t> leaders;
  const auto likeness = [&](std::size_t candidate) {
    float most = 0;
    for (const std::size_t leader : leaders) most = std::max(most, model_->similarity()(leader, candidate));
    return most;
  };
  for (const std::size_t candidate : ranking) {
    if (leaders.size() < kLeaders && likeness(candidate) <= kMostLeaderSimilarity) leaders.push_back(candidate);
  }

  std::vector<std::pair<float, std::size_t>> nearest;
  nearest.reserve(open_count());
  for (const auto& family : open_) {
    for (const std::size_t candidate : family)
      nearest.emplace_back(-likeness(candidate) * std::sqrt(roundness_[candidate]), candidate);
  }
  const bool all_fit = nearest.size() <= Surrogate::kShortlist;
  if (!all_fit) {
    std::ranges::nth_element(nearest, nearest.begin() + kNearLeaders);
    nearest.resize(kNearLeaders);
  }
  std::vector<std::size_t> shortlist;
  shortlist.reserve(Surrogate::kShortlist);
  for (const auto& [distance, candidate] : nearest) shortlist.push_back(candidate);
  for (std::size_t turn = 0; !all_fit && shortlist.size() < Surrogate::kShortlist; ++turn) {
    // Half of these draws go to the families in turn, and half by their sizes.
    const std::size_t family = turn % 2 == 0 ? turn / 2 % open_.size() : space_.families[draw_any()];
    if (!open_[family].empty()) shortlist.push_back(draw_appealing(family, kShortlistContestants));
  }
  return shortlist;
}

}  // namespace wt
