#include "runtime/selector.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace wt {
namespace {

constexpr std::ptrdiff_t kNeighbours = 8;

}  // namespace

std::vector<const Winner*> winners_for(const std::vector<Winner>& winners, const Operation& operation,
                                       const Options& options, const Gpu& gpu) {
  const std::string suffix = options_text(operation, options);
  const auto strangeness = [&](const Gpu& other) {
    return std::tuple(other != gpu, std::abs(other.sms - gpu.sms), std::string_view(other.name), other.sms);
  };
  std::vector<const Winner*> chosen;
  for (const Winner& winner : winners) {
    if (winner.gpu.arch != gpu.arch || winner.op != operation.name || !winner.problem.ends_with(suffix)) continue;
    if (!chosen.empty() && winner.gpu != chosen[0]->gpu) {
      if (strangeness(chosen[0]->gpu) < strangeness(winner.gpu)) continue;
      chosen.clear();
    }
    chosen.push_back(&winner);
  }
  return chosen;
}

Selector::Selector(const Operation& operation, const std::vector<Entry>& entries) : operation_(operation) {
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
  for (const auto& [key, entry] : order) points_.push_back({key, *entry});
}

Dimensions Selector::key_of(const Dimensions& dimensions) const {
  Dimensions key{};
  for (std::size_t i = 0; i < key_order_.size(); ++i) key[i] = dimensions[key_order_[i]];
  return key;
}

float Selector::distance(const Point& call, const Point& tuned) const {
  float sum = 0;
  for (std::size_t i = 0; i < key_order_.size(); ++i) {
    sum += dimension_distance(operation_.dimensions[key_order_[i]].lookup, call.key[i], tuned.key[i]);
  }
  return sum;
}

const Selector::Entry* Selector::nearest(const Point& call, std::span<const Point> points, Values& values) const {
  const Entry* best = nullptr;
  float least = std::numeric_limits<float>::infinity();
  for (const Point& point : points) {
    const float far = point.key == call.key ? -1 : distance(call, point);
    if (far >= least || broken_requirement(operation_, point.entry.config, values) != nullptr) continue;
    best = &point.entry;
    least = far;
  }
  return best;
}

const Selector::Entry* Selector::select(Values& values) const {
  Entry wanted{};
  std::copy_n(&values[slot::dimension(0)], operation_.dimensions.size(), wanted.dimensions.begin());
  const Point call{key_of(wanted.dimensions), wanted};
  const auto family = std::ranges::equal_range(points_, call, [&](const Point& a, const Point& b) {
    return std::ranges::lexicographical_compare(std::span(a.key).first(exact_count_),
                                                std::span(b.key).first(exact_count_));
  });
  const auto at = std::ranges::lower_bound(family, call.key, {}, &Point::key);
  const std::span around(at - std::min(kNeighbours, at - family.begin()),
                         at + std::min(kNeighbours, family.end() - at));
  const Entry* entry = nearest(call, around, values);
  return entry != nullptr ? entry : nearest(call, points_, values);
}

}  // namespace wt
