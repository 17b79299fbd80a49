// Which heads a warp serves, and where a token lies in the cache. What is out of range comes back as kPadding.
#pragma once

using Value = Element<dtype>;
constexpr int kPadding = -1;
constexpr int kTileTokens = 16;
constexpr int kMostQueries = query_tiles * 8;

// A hint may be read while the previous kernel still writes it. It bypasses L1, where a stale copy would outlive the
// wait.
enum class Reading { kExact, kHint };

template <Reading How>
__device__ int read_index(const int& index) {
  return How == Reading::kHint ? __ldcg(&index) : index;
}

__device__ inline int or_padding(int index, int count) { return unsigned(index) < unsigned(count) ? index : kPadding; }

__device__ inline int capacity_of(const Arguments& args) {
  return paged ? int(args.table_width) * int(args.page_size) : int(args.capacity);
}

__device__ inline int group_of(const Arguments& args) { return unsigned(args.heads) / unsigned(args.kv_heads); }

// The tiles of a sequence's tokens that have a slot. Past the batch there are none.
template <Reading How = Reading::kExact>
__device__ int stored_tiles(const Arguments& args, int sequence) {
  const int length = sequence < int(args.batch) ? read_index<How>(args.lengths(sequence)) : 0;
  return ceil_div(unsigned(min(max(length, 0), capacity_of(args))), kTileTokens);
}

// A contiguous cache has one page for each sequence.
struct Place {
  int page, slot;
};

// For a token below the capacity. The page is still to be checked, so that the caller need not wait for it yet.
template <Reading How = Reading::kExact>
__device__ Place place_of(const Arguments& args, int sequence, unsigned token) {
  if constexpr (!paged) return {sequence, int(token)};
  const unsigned page_size = args.page_size;
  return {read_index<How>(args.block_table(sequence, token / page_size)), int(token % page_size)};
}

__device__ inline bool exists(const Arguments& args, Place place) {
  return or_padding(place.page, paged ? args.pages : args.batch) != kPadding;
}

// One entry of the head list, and as many of its query heads as a warp holds. It is the same for every sequence. An
// entry has a multiple of `sharers` columns, so its last may have no queries.
struct Column {
  int group, entry, first_query, queries;

  __device__ Column(const Arguments& args, unsigned index) : group(group_of(args)) {
    const unsigned chunks = ceil_div(unsigned(group), sharers * kMostQueries) * sharers;
    entry = or_padding(index / chunks, args.selected);
    first_query = index % chunks * kMostQueries;
    queries = min(max(group - first_query, 0), kMostQueries);
    asm volatile("" : "+r"(group), "+r"(entry), "+r"(first_query));  // or the compiler divides after the wait
  }

  template <Reading How = Reading::kExact>
  __device__ int kv_head(const Arguments& args, int sequence) const {
    if (!head_list) return entry;
    const bool exists = entry != kPadding && sequence < int(args.batch);
    return or_padding(exists ? read_index<How>(args.head_list(sequence, entry)) : kPadding, args.kv_heads);
  }

  __device__ int first_head(int kv_head) const { return kv_head * group + first_query; }
};

// The tiles of one sequence that a block attends to.
struct Segment {
  int sequence, first_tile, end_tile;

  __device__ bool is_empty() const { return first_tile >= end_tile; }
};

// Elements that move in one access if `aligned`, and one by one otherwise.
template <int Count>
struct alignas(aligned ? Count * sizeof(Value) : sizeof(Value)) Values {
  Value element[Count];

  __device__ static Values& at(Value& first) { return reinterpret_cast<Values&>(first); }
  __device__ static const Values& at(const Value& first) { return reinterpret_cast<const Values&>(first); }
  __device__ unsigned pair(int index) const {
    if constexpr (aligned) return reinterpret_cast<const unsigned*>(element)[index];
    return element[2 * index].bits | unsigned(element[2 * index + 1].bits) << 16;
  }
};
