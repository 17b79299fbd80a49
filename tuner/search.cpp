#include "tuner/search.hpp"

#include <algorithm>
#include <cmath>

#include "tuner/search_hopes.hpp"
#include "tuner/search_pool.hpp"
#include "tuner/search_surrogate.hpp"

namespace wt {
namespace {

constexpr std::size_t kOpening = 6;         // candidates before the model takes over
constexpr std::size_t kLeastSuccesses = 4;  // that the model needs
constexpr std::size_t kDrawsOfEachFamily = 2;
constexpr std::size_t kContestants = 32;
constexpr std::size_t kContestantsWithPrior = 128;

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

// A config whose cubin takes this long is worth half as much as one whose cubin is there.
constexpr double kHalvingSeconds = 2;
constexpr double kUsualCompileSeconds = 0.5;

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
  open_ = std::make_unique<OpenCandidates>(space_);
  hopes_ = std::make_unique<FamilyHopes>(space_, open_->families());
  for (std::size_t candidate = 0; candidate < space_.size(); ++candidate) {
    for (const float value : std::span(space_.features).subspan(candidate * space_.width, space_.width)) {
      // An estimate already knows where an odd size fits.
      roundness_[candidate] *= space_.prior.empty() ? roundness_of(value) : std::sqrt(roundness_of(value));
    }
  }
  family_claims_.resize(open_->families());
  compile_seconds_.resize(open_->families(), kUsualCompileSeconds);
  wake_families();
}

Search::~Search() = default;

bool Search::offers(Wanted cubin) const { return open_->count(cubin) > 0; }
bool Search::may_win(std::size_t candidate) const { return open_->is_awake(space_.families[candidate]); }
CubinState Search::cubin_of(std::size_t candidate) const { return open_->cubin_of(candidate); }
void Search::set_cubin_ready(std::size_t candidate) { open_->advance_cubin(candidate, CubinState::kReady); }
double Search::compile_seconds(std::size_t candidate) const { return compile_seconds_[space_.families[candidate]]; }

void Search::set_compile_seconds(std::size_t candidate, double seconds) {
  compile_seconds_[space_.families[candidate]] = seconds;
}

// Estimates count for nothing once the configs that they favour keep failing.
void Search::wake_families() {
  for (std::size_t family = 0; family < open_->families(); ++family)
    open_->set_awake(family, is_exhaustive_ || hopes_->may_win(family));
  if (has_success() || offers({})) return;
  for (std::size_t family = 0; family < open_->families(); ++family) open_->set_awake(family, true);
}

bool Search::claim(std::size_t candidate) {
  if (!open_->is_open(candidate)) return false;
  close(candidate);
  open_->advance_cubin(candidate, CubinState::kCompiling);
  return true;
}

void Search::close(std::size_t candidate) {
  open_->close(candidate);
  claims_.push_back(candidate);
  ++family_claims_[space_.families[candidate]];
  if (claims_.size() < next_refit_) model_->add_sample(candidate);
}

void Search::observe(std::size_t candidate, std::optional<double> time) {
  if (open_->is_open(candidate)) close(candidate);
  successes_ -= std::isfinite(times_[candidate]) ? 1 : 0;
  times_[candidate] = time.value_or(INFINITY);
  successes_ += std::isfinite(times_[candidate]) ? 1 : 0;
  hopes_->observe(candidate, times_[candidate]);
  wake_families();
}

std::optional<std::size_t> Search::propose(Wanted cubin) {
  if (!offers(cubin)) return std::nullopt;
  const bool is_sweeping = is_exhaustive_ && claims_.size() >= kGuidedPartOfSweep;
  const bool is_opening = claims_.size() < kOpening || successes_ < kLeastSuccesses || neglected_family(cubin);
  const std::size_t chosen = is_sweeping  ? open_->draw(cubin, random_)
                             : is_opening ? choose_opening(cubin)
                                          : choose_by_model(cubin);
  claim(chosen);
  return chosen;
}

// The most appealing of some open candidates of the family, by what is known without measuring.
std::size_t Search::draw_appealing(std::size_t family, Wanted cubin, std::size_t contestants) {
  std::pair<float, std::size_t> best{-1, 0};
  for (std::size_t i = 0; i < contestants; ++i) {
    const std::size_t candidate = open_->draw(family, cubin, random_);
    const float appeal = roundness_[candidate] * std::exp(model_->prior_score(candidate));
    if (appeal > best.first) best = {appeal, candidate};
  }
  return best.second;
}

// Every family that may win gets its turns, however small it is.
std::optional<std::size_t> Search::neglected_family(Wanted cubin) const {
  for (std::size_t family = 0; family < open_->families(); ++family) {
    if (family_claims_[family] < kDrawsOfEachFamily && open_->count(family, cubin) > 0) return family;
  }
  return std::nullopt;
}

// With a prior, the first draws are its favourites.
std::size_t Search::choose_opening(Wanted cubin) {
  const std::size_t family = neglected_family(cubin).value_or(space_.families[open_->draw(cubin, random_)]);
  if (space_.prior.empty()) return draw_appealing(family, cubin, kContestants);
  const std::size_t many = claims_.size() < kOpening ? open_->count(family, cubin) >> claims_.size() : 0;
  return draw_appealing(family, cubin, std::max(kContestantsWithPrior, many));
}

std::size_t Search::choose_by_model(Wanted cubin) {
  if (claims_.size() >= next_refit_) refit();
  const std::vector<float> improvements = model_->expected_improvements(scores_of(model_->samples()));
  std::optional<std::size_t> best;
  double most = 0;
  for (std::size_t i = 0; i < improvements.size(); ++i) {
    const std::size_t candidate = model_->shortlist()[i];
    const double seconds = open_->cubin_of(candidate) == CubinState::kAbsent ? compile_seconds(candidate) : 0;
    const double worth = improvements[i] * roundness_[candidate] / (1 + seconds / kHalvingSeconds);
    if (worth <= most || !open_->offers(candidate, cubin)) continue;
    best = candidate;
    most = worth;
  }
  return best ? *best : choose_opening(cubin);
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
  return blended_scores(times);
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
  nearest.reserve(open_->count({}));
  for (std::size_t candidate = 0; candidate < space_.size(); ++candidate) {
    if (open_->offers(candidate, {}))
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
    const std::size_t family = turn % 2 == 0 ? turn / 2 % open_->families() : space_.families[open_->draw({}, random_)];
    if (open_->count(family, {}) > 0) shortlist.push_back(draw_appealing(family, {}, kShortlistContestants));
  }
  return shortlist;
}

}  // namespace wt
