#pragma once

#include <atomic>
#include <bit>

#include "cache/shapes_text.hpp"
#include "kernels/problem.hpp"

namespace wt {

// An operation with fixed options, as the record names it. It lives as long as the process.
struct MissSource {
  std::string op;
  std::string options;
  std::vector<std::pair<std::size_t, std::string>> dimensions;  // those that lookup does not ignore
  unsigned dimension_bits = 0;                                  // the same, for a launch
  std::uint64_t seed = 0;

  static const MissSource& of(const Operation& operation, const Options& options);
};

// Counts calls by shape in a fixed space, from any thread, with no allocation and no waiting. Where shapes compete for
// room, a rare one gives way to a frequent one.
class MissCounter {
 public:
  static constexpr std::size_t kCapacity = 4096;
  // A launch that is captured in a graph is seen once, and replayed many times.
  static constexpr std::int64_t kCapturedCalls = 100'000;

  struct Key {
    const MissSource& source;
    const Values& call;
    std::uint64_t hash;
  };

  // Starts to load the place where the call is counted, which a launch has time to wait for.
  [[nodiscard]] Key fetch(const MissSource& source, const Values& call) const {
    std::uint64_t hash = source.seed;
    for (unsigned bits = source.dimension_bits; bits != 0; bits &= bits - 1) {
      hash = (hash ^ static_cast<std::uint64_t>(call[slot::dimension(std::countr_zero(bits))])) * 0x9e3779b97f4a7c15;
      hash ^= hash >> 32;
    }
    __builtin_prefetch(&buckets_[hash % kBuckets].hashes);
    __builtin_prefetch(&buckets_[hash % kBuckets].calls, 1);
    return {source, call, hash | 1ULL << 63};  // 0 marks a free place
  }

  void count(const Key& key, bool is_captured) {
    if (!buckets_[key.hash % kBuckets].add_to_known(key.hash, weight(is_captured))) count_new(key, is_captured);
  }

  // Lets the shapes so far give way, unless they go on missing.
  void age();

  [[nodiscard]] std::int64_t total_calls() const;
  // The most frequent first.
  [[nodiscard]] std::vector<ShapeRow> rows() const;

 private:
  static constexpr std::size_t kWays = 8;
  static constexpr std::size_t kBuckets = kCapacity / kWays;

  struct Shape {
    const MissSource* source = nullptr;
    Dimensions dimensions{};
  };

  struct alignas(128) Bucket {
    std::array<std::atomic<std::uint64_t>, kWays> hashes{};
    std::array<std::atomic<std::int64_t>, kWays> calls{};
    std::atomic<std::uint32_t> dice = 0;
    mutable std::atomic_flag is_held;        // guards `wear`, and the bucket's shapes
    std::array<std::int64_t, kWays> wear{};  // calls of other shapes that wanted the place

    bool add_to_known(std::uint64_t hash, std::int64_t count) {
      unsigned matches = 0;  // with no branch on the way, which a processor could not foresee
#pragma GCC unroll 8
      for (std::size_t way = 0; way < kWays; ++way)
        matches |= static_cast<unsigned>(hashes[way].load(std::memory_order_relaxed) == hash) << way;
      if (matches != 0) calls[std::countr_zero(matches)].fetch_add(count, std::memory_order_relaxed);
      return matches != 0;
    }
    [[nodiscard]] bool is_full() const { return hashes.back().load(std::memory_order_relaxed) != 0; }
    bool draws_lot();
    // A place that is free, or whose shape has had fewer calls than its rivals.
    std::optional<std::size_t> contest(std::int64_t count);
    void lock() const;
    void unlock() const { is_held.clear(std::memory_order_release); }
  };

  static std::int64_t weight(bool is_captured) { return is_captured ? kCapturedCalls : 1; }
  void count_new(const Key& key, bool is_captured);

  std::vector<Bucket> buckets_ = std::vector<Bucket>(kBuckets);
  // Apart from the buckets, so that those take few pages.
  std::vector<std::array<Shape, kWays>> shapes_ = std::vector<std::array<Shape, kWays>>(kBuckets);
};

}  // namespace wt
