#pragma once

#include <atomic>

#include "cache/shapes_text.hpp"
#include "kernels/problem.hpp"

namespace wt {

// An operation with fixed options, as the record names it. It lives as long as the process.
struct MissSource {
  std::string op;
  std::string options;
  std::vector<std::pair<std::size_t, std::string>> dimensions;  // those that lookup does not ignore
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

  void count(const MissSource& source, const Values& call, bool is_captured);

  // Lets the shapes so far give way, unless they go on missing.
  void age();

  [[nodiscard]] std::int64_t total_calls() const;
  // The most frequent first.
  [[nodiscard]] std::vector<ShapeRow> rows() const;

 private:
  static constexpr std::size_t kWays = 8;

  struct Shape {
    const MissSource* source = nullptr;
    Dimensions dimensions{};
  };

  struct alignas(64) Bucket {
    std::array<std::atomic<std::uint64_t>, kWays> hashes{};
    std::array<std::atomic<std::int64_t>, kWays> calls{};
    std::atomic<std::uint32_t> dice = 0;
    mutable std::atomic_flag is_held;        // guards the rest
    std::array<std::int64_t, kWays> wear{};  // calls of other shapes that wanted the place
    std::array<Shape, kWays> shapes;

    bool add_to_known(std::uint64_t hash, std::int64_t count);
    [[nodiscard]] bool is_full() const { return hashes.back().load(std::memory_order_relaxed) != 0; }
    bool draws_lot();
    // A place that is free, or whose shape has had fewer calls than its rivals.
    std::optional<std::size_t> contest(std::int64_t count);
    void lock() const;
    void unlock() const { is_held.clear(std::memory_order_release); }
  };

  std::vector<Bucket> buckets_ = std::vector<Bucket>(kCapacity / kWays);
};

}  // namespace wt
