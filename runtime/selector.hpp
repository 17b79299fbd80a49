#pragma once

#include "cache/records.hpp"

namespace wt {

// The winners that can serve one operation, with fixed options, on one GPU: that GPU's own, or else those of the most
// similar GPU of the same architecture.
std::vector<const Winner*> winners_for(const std::vector<Winner>& winners, const Operation& operation,
                                       const Options& options, const Gpu& gpu);

// Finds the tuned shape whose winner best fits a call. The answer depends only on the entries and the dimensions.
class Selector {
 public:
  struct Entry {
    Dimensions dimensions;
    Config config;
    std::size_t id;
  };

  Selector(const Operation& operation, const std::vector<Entry>& entries);

  // The nearest entry whose config can take the call: first among those with the same exact dimensions, and then among
  // all. `values` describes the call with dense, aligned tensors; its parameters are overwritten.
  const Entry* select(Values& values) const;

  // Whether the two differ only in dimensions that lookup ignores.
  [[nodiscard]] bool is_same_shape(const Dimensions& a, const Dimensions& b) const { return key_of(a) == key_of(b); }

 private:
  struct Point {
    Dimensions key;  // the exact dimensions, and then the nearest ones
    Entry entry;
  };

  [[nodiscard]] Dimensions key_of(const Dimensions& dimensions) const;
  [[nodiscard]] float distance(const Point& call, const Point& tuned) const;
  const Entry* nearest(const Point& call, std::span<const Point> points, Values& values) const;

  const Operation& operation_;
  std::vector<std::size_t> key_order_;
  std::size_t exact_count_ = 0;
  std::vector<Point> points_;  // sorted by key
};

}  // namespace wt
