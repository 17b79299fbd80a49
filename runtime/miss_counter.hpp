#pragma once

#include <atomic>
#include <span>

#include "cache/shapes_text.hpp"
#include "kernels/problem.hpp"

namespace wt {

// An operation with fixed options, as the record names it. It lives as long as the process.
struct MissSource {
  // A call's hash is the seed, plus each dimension times its factor. That is 0 for one that lookup ignores.
  std::uint64_t seed = 0;
  std::size_t factor_count = 0;
  std::array<std::uint64_t, kMaxDimensions> factors{};

  std::string op;
  std::string options;
  std::vector<std::pair<std::size_t, std::string>> dimensions;  // those that lookup does not ignore

  static const MissSource& of(const Operation& operation, const Options& options);
};

// Counts calls by shape in a fixed space, from any thread, with no allocation and no waiting. Where shapes compete for
// room, a rare one gives way to a frequent one.
class MissCounter {
 public:
  static constexpr std::size_t kCapacity = 4096;
  // A launch that is captured in a graph is seen once, and replayed many times.
  static constexpr std::int64_t kCapturedCalls = 100'000;

  // Also starts to load the place where the call is counted, so that a launch can do something else meanwhile.
  [[nodiscard]] std::uint64_t fetch(const MissSource& source, const Values& call) const {
    std::uint64_t hash = source.seed;
    for (std::size_t i = 0; i < source.factor_count; ++i)
      hash += source.factors[i] * static_cast<std::uint64_t>(call[slot::dimension(i)]);
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 | 1;  // 0 marks a free place
    __builtin_prefetch(&tallies_[home_of(hash)], 1);
    return hash;
  }

  // `hash` is what `fetch` returned.
  void count(std::uint64_t hash, const MissSource& source, const Values& call, bool is_captured) {
    if (!tallies_[home_of(hash)].add_if(hash, is_captured)) [[unlikely]]
      count_elsewhere(hash, source, call, is_captured);
  }

  // Lets the shapes so far give way, unless they go on missing.
  void age();

  [[nodiscard]] std::int64_t total_calls() const;
  // The most frequent first.
  [[nodiscard]] std::vector<ShapeRow> rows() const;

 private:
  // A shape may take any place of its home's bucket.
  static constexpr std::size_t kWays = 8;

  struct Tally {
    std::atomic<std::uint64_t> hash = 0;
    std::atomic<std::int64_t> calls = 0;

    bool add_if(std::uint64_t wanted, bool is_captured) {
      if (hash.load(std::memory_order_relaxed) != wanted) return false;
      calls.fetch_add(weight(is_captured), std::memory_order_relaxed);
      return true;
    }
  };

  struct Shape {
    const MissSource* source = nullptr;
    Dimensions dimensions{};
  };

  // All else about a bucket's places, which a shape that has one does not touch.
  struct Bucket {
    std::atomic<std::size_t> used = 0;
    std::atomic<std::uint32_t> dice = 0;
    mutable std::atomic_flag is_held;        // guards the rest
    std::array<std::int64_t, kWays> wear{};  // calls of other shapes that wanted the place
    std::array<Shape, kWays> shapes;

    [[nodiscard]] bool is_full() const { return used.load(std::memory_order_relaxed) == kWays; }
    bool draws_lot();
    // A place that is free, or whose shape has had fewer calls than its rivals.
    std::optional<std::size_t> contest(std::span<const Tally> tallies, std::size_t home_way, std::int64_t count);
    void lock() const;
    void unlock() const { is_held.clear(std::memory_order_release); }
  };

  static std::size_t home_of(std::uint64_t hash) { return (hash >> 48) % kCapacity; }
  static std::int64_t weight(bool is_captured) { return is_captured ? kCapturedCalls : 1; }
  void count_elsewhere(std::uint64_t hash, const MissSource& source, const Values& call, bool is_captured);

  std::vector<Tally> tallies_ = std::vector<Tally>(kCapacity);
  std::vector<Bucket> buckets_ = std::vector<Bucket>(kCapacity / kWays);
};

}  // namespace wt
