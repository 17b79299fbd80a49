#include "runtime/miss_counter.hpp"

#include <algorithm>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace wt {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
// Only one in so many launches competes for a place that is taken, which keeps the others cheap.
constexpr std::int64_t kLots = 8;

}  // namespace

const MissSource& MissSource::of(const Operation& operation, const Options& options) {
  MissSource source{.op = operation.name, .options = options_text(operation, options)};
  std::string key = source.op + " " + source.options;
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
    if (operation.dimensions[i].lookup == LookupRole::kIgnored) continue;
    source.dimensions.emplace_back(i, operation.dimensions[i].name);
    key += fmt::format(" {}:{}", i, operation.dimensions[i].name);
    source.factors[i] = hash_bytes(key) | 1;
    source.factor_count = i + 1;
  }
  source.seed = hash_bytes(source.op + " " + source.options);

  static std::mutex mutex;
  static auto& sources = *new std::map<std::string, MissSource>;  // the record is written during exit
  const std::lock_guard lock(mutex);
  return sources.try_emplace(key, std::move(source)).first->second;
}

bool MissCounter::Bucket::draws_lot() {
  const std::uint32_t next = dice.load(kRelaxed) * 1664525 + 1013904223;
  dice.store(next, kRelaxed);
  return (next >> 24) % kLots == 0;
}

std::optional<std::size_t> MissCounter::Bucket::contest(std::span<const Tally> tallies, std::size_t home_way,
                                                        std::int64_t count) {
  std::size_t way = home_way;
  if (!is_full()) {
    while (tallies[way].hash.load(kRelaxed) != 0) way = (way + 1) % kWays;
    ++used;
    return way;
  }
  const auto strength = [&](std::size_t place) { return tallies[place].calls.load(kRelaxed) - wear[place]; };
  for (std::size_t other = 0; other < kWays; ++other) way = strength(other) < strength(way) ? other : way;
  wear[way] += count;
  return strength(way) < 0 ? std::optional(way) : std::nullopt;
}

void MissCounter::Bucket::lock() const {
  while (is_held.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
}

void MissCounter::count_elsewhere(std::uint64_t hash, const MissSource& source, const Values& call, bool is_captured) {
  const std::size_t home = home_of(hash);
  const std::span tallies(&tallies_[home / kWays * kWays], kWays);
  const auto add_to_known = [&] {
    return std::ranges::any_of(tallies, [&](Tally& tally) { return tally.add_if(hash, is_captured); });
  };
  if (add_to_known()) return;

  Bucket& bucket = buckets_[home / kWays];
  if (!is_captured && bucket.is_full() && !bucket.draws_lot()) return;
  // A launch would rather go uncounted than wait. A capture may not come again.
  if (bucket.is_held.test_and_set(std::memory_order_acquire)) {
    if (!is_captured) return;
    bucket.lock();
  }
  const std::lock_guard held(bucket, std::adopt_lock);
  if (add_to_known()) return;
  const auto way = bucket.contest(tallies, home % kWays, weight(is_captured));
  if (!way) return;
  Shape& shape = bucket.shapes[*way];
  shape.source = &source;
  for (const auto& [index, name] : source.dimensions) shape.dimensions[index] = call[slot::dimension(index)];
  bucket.wear[*way] = 0;
  tallies[*way].calls.store(weight(is_captured), kRelaxed);
  tallies[*way].hash.store(hash, kRelaxed);
}

void MissCounter::age() {
  for (std::size_t place = 0; place < kCapacity; ++place) {
    Bucket& bucket = buckets_[place / kWays];
    const std::lock_guard held(bucket);
    bucket.wear[place % kWays] = tallies_[place].calls.load(kRelaxed);
  }
}

std::int64_t MissCounter::total_calls() const {
  std::int64_t total = 0;
  for (const Tally& tally : tallies_) total += tally.calls.load(kRelaxed);
  return total;
}

std::vector<ShapeRow> MissCounter::rows() const {
  std::vector<ShapeRow> rows;
  for (std::size_t place = 0; place < kCapacity; ++place) {
    if (tallies_[place].hash.load(kRelaxed) == 0) continue;
    const Bucket& bucket = buckets_[place / kWays];
    std::unique_lock held(bucket);
    const Shape shape = bucket.shapes[place % kWays];
    const std::int64_t calls = tallies_[place].calls.load(kRelaxed);
    held.unlock();

    std::string problem;
    for (const auto& [index, name] : shape.source->dimensions)
      problem += fmt::format("{}={} ", name, shape.dimensions[index]);
    rows.push_back({shape.source->op, problem + shape.source->options, calls});
  }
  std::ranges::stable_sort(rows, std::greater(), &ShapeRow::calls);
  return rows;
}

}  // namespace wt
