#pragma once

#include "cache/records.hpp"

namespace wt {

// The winners that can serve one operation, with fixed options, on one GPU: that GPU's own, and after them those of
// similar GPUs of its architecture, the most similar first. Where there are none, those of the least dissimilar one.
std::vector<const Winner*> winners_for(const std::vector<Winner>& winners, const Operation& operation,
                                       const Options& options, const Gpu& gpu);

// Finds the tuned shape whose winner best fits a call. The answer depends only on the entries and the dimensions, and
// takes a bounded number of steps after a binary search.
class Selector {
 public:
  struct Entry {
    Dimensions dimensions;
    Config config;
    double time_us;  // 0 where it was not measured
    std::size_t id;
    bool is_in_sample = true;  // others are weighed only for calls near their own shape
  };

  // A choice looks only this far from the call, and at the sample. `relevant_winners` reads no more.
  static constexpr std::ptrdiff_t kReachInOwnFamily = 8;
  static constexpr std::ptrdiff_t kReachInOtherFamilies = 2;
  static constexpr std::ptrdiff_t kNearFamilies = 4;  // on each side

  Selector(const Operation& operation, const std::vector<Entry>& entries);

  // The nearest entry with the same exact dimensions whose config can take the call. If that is far, clearly slow or
  // absent, the entry that is expected to be fastest. `values` describes the call with dense, aligned tensors; its
  // parameters are overwritten.
  const Entry* select(Values& values) const;

  // Whether the two differ only in dimensions that lookup ignores.
  [[nodiscard]] bool is_same_shape(const Dimensions& a, const Dimensions& b) const { return key_of(a) == key_of(b); }

 private:
  struct Point {
    Dimensions key;  // the exact dimensions, and then the nearest ones
    Entry entry;
  };
  // Points with the same exact dimensions.
  using Family = std::span<const Point>;

  // The admissible point with the least score so far.
  struct Best {
    const Entry* entry = nullptr;
    double score = 0;
  };

  [[nodiscard]] Dimensions key_of(const Dimensions& dimensions) const;
  [[nodiscard]] bool precedes_family(const Dimensions& a, const Dimensions& b) const;
  [[nodiscard]] Family around(Family family, Dimensions key, std::ptrdiff_t reach) const;
  [[nodiscard]] double distance(const Dimensions& key, const Point& tuned) const;
  [[nodiscard]] double expected_log_time(const Entry& entry, const Values& values) const;
  void consider(Family points, const Dimensions& key, bool uses_estimates, Values& values, Best& best) const;

  const Operation& operation_;
  bool has_estimates_;
  std::vector<std::size_t> key_order_;
  std::size_t exact_count_ = 0;
  std::vector<Point> points_;  // sorted by key
  std::vector<Family> families_;
  std::vector<const Point*> examples_;  // one for each config, or for a spread of them where there are very many
};

}  // namespace wt
