#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

namespace wt {

// A fixed-size map from hashes to pointers that any thread may read and write, with no lock. It forgets when it is
// full.
template <class T>
class Memo {
 public:
  [[nodiscard]] T* find(std::uint64_t hash) const {
    for (const Entry& entry : buckets_[hash % kBuckets].entries) {
      T* value = entry.value.load(std::memory_order_acquire);
      if (entry.check.load(std::memory_order_relaxed) == (hash ^ std::bit_cast<std::uint64_t>(value))) return value;
    }
    return nullptr;
  }

  void remember(std::uint64_t hash, T* value) {
    Bucket& bucket = buckets_[hash % kBuckets];
    Entry& oldest = bucket.entries[bucket.writes.fetch_add(1, std::memory_order_relaxed) % bucket.entries.size()];
    oldest.check.store(hash ^ std::bit_cast<std::uint64_t>(value), std::memory_order_relaxed);
    oldest.value.store(value, std::memory_order_release);
  }

 private:
  static constexpr std::size_t kBuckets = 1024;

  // A reader that sees half of a write finds that `check` does not match.
  struct Entry {
    std::atomic<std::uint64_t> check = 0;  // the hash, xor the pointer
    std::atomic<T*> value = nullptr;
  };

  struct alignas(128) Bucket {
    std::array<Entry, 7> entries;
    std::atomic<std::size_t> writes = 0;
  };

  std::vector<Bucket> buckets_ = std::vector<Bucket>(kBuckets);
};

}  // namespace wt
