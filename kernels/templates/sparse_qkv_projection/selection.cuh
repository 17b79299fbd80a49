// The list names heads. Tiles go through q, k and v of each listed head, and none reaches past its head.
#pragma once

#include "index_list.cuh"

// Some of a tile's rows.
struct RowSet {
  uint64 low = 0, high = 0;

  __device__ bool has(int row) const { return !row_lists || (tile_m <= 64 || row < 64 ? low : high) >> (row & 63) & 1; }

  __device__ void add(unsigned row) {
    if (row < 64) low |= 1ull << row;
    if (row - 64 < 64) high |= 1ull << (row - 64);
  }

  __device__ void unite_lanes() {
    const auto united = [](uint64 bits) {
      return uint64(__reduce_or_sync(~0u, unsigned(bits >> 32))) << 32 | __reduce_or_sync(~0u, unsigned(bits));
    };
    low = united(low), high = united(high);
  }
};

class Selection : public IndexList {
 public:
  using IndexList::IndexList;

  __device__ Columns columns(unsigned tile) const {
    const unsigned dim = args_.dim, head_tiles = ceil_div(dim, tile_n), part = tile / head_tiles;
    const int head = listed(part / 3, args_.heads);
    if (head < 0) return {};
    const int start = (part % 3 * int(args_.heads) + head) * dim, first = start + tile % head_tiles * tile_n;
    return {first, min(first + tile_n, int(start + dim))};
  }

  // A head that is listed twice has the rows of both lists, so that both of its tiles store the same.
  __device__ RowSet rows(unsigned first_row, Columns columns) const {
    RowSet rows;
    if (!row_lists || columns.first == columns.end) return rows;
    for_each_slot_of(unsigned(columns.first) / unsigned(args_.dim) % unsigned(args_.heads), [&](int slot) {
      for (int i = threadIdx.x % 32; i < args_.listed_rows; i += 32) rows.add(args_.rows(slot, i) - first_row);
    });
    rows.unite_lanes();
    return rows;
  }

  // This is the warp-th of the `warps` that share the work, by kRows rows of q, k or v of a head.
  __device__ void clear_unlisted(uint64 warp, uint64 warps) const {
    constexpr int kRows = 16;
    const unsigned heads = args_.heads, parts = 3 * heads;
    for (uint64 piece = warp; piece < parts * ceil_div(args_.m, kRows); piece += warps) {
      const unsigned part = piece % parts;
      bool is_listed = false;
      for_each_slot_of(part % heads, [&](int) { is_listed = true; });
      if (is_listed) continue;
      const int first_row = piece / parts * kRows, end_row = min(first_row + kRows, int(args_.m));
      for (int row = first_row; row < end_row; ++row) {
        for (int i = threadIdx.x % 32; i < args_.dim; i += 32) args_.y(row, part * args_.dim + i) = 0;
      }
    }
  }

 private:
  template <class Visit>
  __device__ void for_each_slot_of(int head, Visit visit) const {
    for (int first = 0; first < args_.selected; first += 32) {
      unsigned matches = __ballot_sync(~0u, listed(first + threadIdx.x % 32, args_.heads) == head);
      for (; matches != 0; matches &= matches - 1) visit(first + __ffs(matches) - 1);
    }
  }
};
