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
  MissSource source{operation.name, options_text(operation, options)};
  std::string key = source.op + " " + source.options;
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
    if (operation.dimensions[i].lookup == LookupRole::kIgnored) continue;
    source.dimensions.emplace_back(i, operation.dimensions[i].name);
    source.dimension_bits |= 1U << i;
    key += fmt::format(" {}:{}", i, operation.dimensions[i].name);
  }
  source.seed = hash_bytes(key);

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

std::optional<std::size_t> MissCounter::Bucket::contest(std::int64_t count) {
  std::size_t way = 0;
  if (!is_full()) {
    while (hashes[way].load(kRelaxed) != 0) ++way;
    return way;
  }
  const auto strength = [&](std::size_t place) { return calls[place].load(kRelaxed) - wear[place]; };
  for (std::size_t other = 1; other < kWays; ++other) way = strength(other) < strength(way) ? other : way;
  wear[way] += count;
  return strength(way) < 0 ? std::optional(way) : std::nullopt;
}

void MissCounter::Bucket::lock() const {
  while (is_held.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
}

void MissCounter::count_new(const Key& key, bool is_captured) {
  const auto& [source, call, hash] = key;
  const std::int64_t count = weight(is_captured);
  Bucket& bucket = buckets_[hash % kBuckets];
  if (!is_captured && bucket.is_full() && !bucket.draws_lot()) return;
  // A launch would rather go uncounted than wait. A capture may not come again.
  if (bucket.is_held.test_and_set(std::memory_order_acquire)) {
    if (!is_captured) return;
    bucket.lock();
  }
  const std::lock_guard held(bucket, std::adopt_lock);
  if (bucket.add_to_known(hash, count)) return;
  const auto way = bucket.contest(count);
  if (!way) return;
  Shape& shape = shapes_[hash % kBuckets][*way];
  shape.source = &source;
  for (const auto& [index, name] : source.dimensions) shape.dimensions[index] = call[slot::dimension(index)];
  bucket.wear[*way] = 0;
  bucket.calls[*way].store(count, kRelaxed);
  bucket.hashes[*way].store(hash, kRelaxed);
}

void MissCounter::age() {
  for (Bucket& bucket : buckets_) {
    const std::lock_guard held(bucket);
    for (std::size_t way = 0; way < kWays; ++way) bucket.wear[way] = bucket.calls[way].load(kRelaxed);
  }
}

std::int64_t MissCounter::total_calls() const {
  std::int64_t total = 0;
  for (const Bucket& bucket : buckets_) {
    for (const auto& calls : bucket.calls) total += calls.load(kRelaxed);
  }
  return total;
}

std::vector<ShapeRow> MissCounter::rows() const {
  std::vector<ShapeRow> rows;
  for (std::size_t place = 0; place < kBuckets; ++place) {
    const Bucket& bucket = buckets_[place];
    std::unique_lock held(bucket);
    const std::array shapes = shapes_[place];
    std::array<std::int64_t, kWays> calls{};
    for (std::size_t way = 0; way < kWays; ++way) calls[way] = bucket.calls[way].load(kRelaxed);
    held.unlock();

    for (std::size_t way = 0; way < kWays && shapes[way].source != nullptr; ++way) {
      const MissSource& source = *shapes[way].source;
      std::string problem;
      for (const auto& [index, name] : source.dimensions)
        problem += fmt::format("{}={} ", name, shapes[way].dimensions[index]);
      rows.push_back({source.op, problem + source.options, calls[way]});
    }
  }
  std::ranges::stable_sort(rows, std::greater(), &ShapeRow::calls);
  return rows;
}

}  // namespace wt
