#include "runtime/selector.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "cache/places.hpp"

namespace wt {
namespace {

constexpr int kSimilarSms = 4;  // two GPUs are similar if their SMs differ by at most one in so many

// Within this distance a winner of the call's own family is taken on trust: up to 8 times its size, or down to 0.7.
constexpr double kNear = 3;
// Unless another kernel is expected to be clearly faster, as when its tiles would be half empty. Estimates miss how a
// kernel starts and ends, so that takes more of a short call.
double clear_gain(double log_us) { return std::clamp(2 / std::exp(log_us), 0.02, 0.08); }

// An estimate is trusted less the further it reaches: by this share of the time for each doubling of a dimension.
constexpr double kDoubtPerDoubling = 0.01;
// Among many entries the luckiest would win, so a measurement lowers an estimate by this logarithm at most.
constexpr double kMostGain = 0.02;

}  // namespace

std::vector<const Winner*> winners_for(const std::vector<Winner>& winners, const Operation& operation,
                                       const Options& options, const Gpu& gpu) {
  const std::string suffix = options_text(operation, options);
  const auto strangeness = [&](const Gpu& other) {
    return std::tuple(other != gpu, std::abs(other.sms - gpu.sms), std::string_view(other.name), other.sms);
  };
  std::vector<const Winner*> chosen;
  for (const Winner& winner : winners) {
    if (winner.gpu.arch == gpu.arch && winner.op == operation.name && winner.problem.ends_with(suffix))
      chosen.push_back(&winner);
  }
  std::ranges::stable_sort(chosen, {}, [&](const Winner* winner) { return strangeness(winner->gpu); });
  if (chosen.empty()) return chosen;
  const Gpu& most_similar = chosen[0]->gpu;
  std::erase_if(chosen, [&](const Winner* winner) {
    return winner->gpu != most_similar && std::abs(winner->gpu.sms - gpu.sms) > gpu.sms / kSimilarSms;
  });
  return chosen;
}

Selector::Selector(const Operation& operation, const std::vector<Entry>& entries)
    : operation_(operation), has_estimates_(std::ranges::all_of(operation.templates, [](const Template& kernel) {
        return kernel.estimate_ns.has_value();
      })) {
  for (const LookupRole role : {LookupRole::kExact, LookupRole::kNearest}) {
    exact_count_ = key_order_.size();
    for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
      if (operation.dimensions[i].lookup == role) key_order_.push_back(i);
    }
  }
  std::vector<std::pair<Dimensions, const Entry*>> order;
  order.reserve(entries.size());
  for (const Entry& entry : entries) order.emplace_back(key_of(entry.dimensions), &entry);
  std::ranges::sort(order);
  points_.reserve(entries.size());
  for (const auto& [key, entry] : order) {
    const Point& point = points_.emplace_back(Point{key, *entry});
    if (families_.empty() || precedes_family(families_.back()[0].key, key)) families_.emplace_back(&point, 0);
    families_.back() = {families_.back().data(), &point + 1};
  }

  std::map<Config, std::vector<const Point*>> by_config;
  for (const Point& point : points_) {
    if (point.entry.is_in_sample) by_config[point.entry.config].push_back(&point);
  }
  std::size_t seen = 0;
  for (const auto& [config, points] : by_config) {
    const bool is_due = seen++ * kSampledConfigs >= examples_.size() * by_config.size();  // spreads them evenly
    if (is_due) examples_.push_back(points[points.size() / 2]);
  }
}

Dimensions Selector::key_of(const Dimensions& dimensions) const {
  Dimensions key{};
  for (std::size_t i = 0; i < key_order_.size(); ++i) key[i] = dimensions[key_order_[i]];
  return key;
}

bool Selector::precedes_family(const Dimensions& a, const Dimensions& b) const {
  return std::ranges::lexicographical_compare(std::span(a).first(exact_count_), std::span(b).first(exact_count_));
}

// The points of a family on either side of the key's nearest dimensions.
Selector::Family Selector::around(Family family, Dimensions key, std::ptrdiff_t reach) const {
  std::copy_n(family[0].key.begin(), exact_count_, key.begin());
  const auto at = std::ranges::lower_bound(family, key, {}, &Point::key);
  return {at - std::min(reach, at - family.begin()), at + std::min(reach, family.end() - at)};
}

double Selector::distance(const Dimensions& key, const Point& tuned) const {
  if (key == tuned.key) return -1;  // large sizes that differ can have the same logarithm
  double sum = 0;
  for (std::size_t i = 0; i < key_order_.size(); ++i) {
    sum += dimension_distance(operation_.dimensions[key_order_[i]].lookup, key[i], tuned.key[i]);
  }
  return sum;
}

// The template's estimate, fitted to the entry's measurement. Half of the error at the tuned shape is put down to the
// config, and so carries over; the other half to that shape.
double Selector::expected_log_time(const Entry& entry, const Values& values) const {
  Values call = values;
  const double estimate = std::log(estimate_us(operation_, entry.config, call));
  if (entry.time_us <= 0) return estimate;
  std::ranges::copy(entry.dimensions, &call[slot::dimension(0)]);
  return estimate + std::max(std::log(entry.time_us / estimate_us(operation_, entry.config, call)) / 2, -kMostGain);
}

void Selector::consider(Family points, const Dimensions& key, bool uses_estimates, Values& values, Best& best) const {
  for (const Point& point : points) {
    double score = distance(key, point);
    if (!uses_estimates && best.entry != nullptr && score >= best.score) continue;
    if (broken_requirement(operation_, point.entry.config, values) != nullptr) continue;
    if (uses_estimates) score = kDoubtPerDoubling * score + expected_log_time(point.entry, values);
    if (best.entry == nullptr || score < best.score) best = {&point.entry, score};
  }
}

const Selector::Entry* Selector::select(Values& values) const {
  Dimensions dimensions{};
  std::copy_n(&values[slot::dimension(0)], operation_.dimensions.size(), dimensions.begin());
  const Dimensions key = key_of(dimensions);
  const std::ptrdiff_t count = std::ssize(families_);
  const std::ptrdiff_t place =
      std::ranges::partition_point(families_, [&](Family family) { return precedes_family(family[0].key, key); }) -
      families_.begin();

  Best nearest;
  Best best;
  if (place < count && !precedes_family(key, families_[place][0].key)) {
    const Family own = around(families_[place], key, kReachInOwnFamily);
    consider(own, key, false, values, nearest);
    if (nearest.entry != nullptr && (!has_estimates_ || nearest.score <= 0)) return nearest.entry;
    if (has_estimates_) consider(own, key, true, values, best);
  }

  // The families next to the call's place in the order. Which tiles fill whole waves changes from one size to the
  // next, so every other config gets a hearing too.
  for (std::ptrdiff_t i = std::max<std::ptrdiff_t>(place - kNearFamilies, 0);
       i < std::min(place + kNearFamilies, count); ++i) {
    consider(around(families_[i], key, kReachInOtherFamilies), key, has_estimates_, values, best);
  }
  for (const Point* example : examples_) consider({example, 1}, key, has_estimates_, values, best);
  const bool trusts_nearest = nearest.entry != nullptr && nearest.score <= kNear &&
                              expected_log_time(*nearest.entry, values) <= best.score + clear_gain(best.score);
  return trusts_nearest ? nearest.entry : best.entry;
}

}  // namespace wt
