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

  // This is the warp-th of the `warps` that share the work. Each takes some heads, or some rows of one.
  __device__ void clear_unlisted(uint64 warp, uint64 warps) const {
    const unsigned heads = args_.heads, dim = args_.dim, helpers = min(warps, 1ull << 20);
    if (warp >= helpers || heads == 0) return;
    const unsigned turns = max(helpers / heads, 1), turn = unsigned(warp) / heads;
    for (unsigned head = unsigned(warp) % heads; head < heads && turn < turns; head += helpers) {
      bool is_listed = false;
      for_each_slot_of(head, [&](int) { is_listed = true; });
#pragma unroll 1
      for (unsigned row = turn; row < unsigned(args_.m) && !is_listed; row += turns) {
        auto* const q = &args_.y(row, head * dim);
#pragma unroll 1
        for (unsigned i = threadIdx.x % 32; i < dim; i += 32) q[i] = q[heads * dim + i] = q[2 * heads * dim + i] = 0;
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
