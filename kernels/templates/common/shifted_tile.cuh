// Asynchronous copies to a swizzled shared tile, from rows of any alignment (sm_80). Such a row arrives as the aligned
// chunks that cover it, and is then shifted into place.
#pragma once

#include "common/async_tile.cuh"

// A branch around the copy would make the compiler repeat its address arithmetic in each.
__device__ inline void start_copy_if(bool condition, uint4& to, const uint4* from) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }"
               :
               : "r"(shared_address(&to)), "l"(from), "r"(int(condition))
               : "memory");
}

template <class T, int Rows, int Chunks>
struct ShiftedTile : AsyncTile<T, Rows, Chunks> {
  uint4 tails[Rows];  // the chunk after each row's last

  // chunk(row + down, index). The swizzle repeats every eight rows, so a constant `down` is mostly a constant offset.
  __device__ uint4& below(int row, int down, int index) {
    return (&this->chunk(row + down % 8, index))[down / 8 * 8 * Chunks];
  }
};

// A thread's part in filling tiles from a strip of a height x width matrix. The strip runs across the matrix from row
// `side` on, or `Downwards` from that column. What lies past its end is zero, and what lies beside the matrix may be
// anything.
template <class T, int Rows, int Chunks, int Threads, bool Downwards = false>
class TileFeed {
 public:
  using Tile = ShiftedTile<T, Rows, Chunks>;

  TileFeed() = default;
  __device__ TileFeed(Tensor<const T, 2> matrix, int height, int width, int side)
      : matrix_(matrix), height_(height), width_(width), side_(side) {
    const int reach = (Chunks + !Tile::is_aligned(matrix)) * 16 / sizeof(T);
    last_whole_ = !Downwards ? width - reach : side + reach <= width ? height - Rows : -1;
    rows_ = (Downwards ? Rows : min(height - side, Rows)) - first_row();
    const uint64 address = uint64(&matrix(top(0) + first_row(), left(0))) + index() * 16;
    lead_ = Tile::is_aligned(matrix) ? -1 : int(address % 16);
    from_ = kPassesAlike ? address & ~15ull : address;
    asm volatile("" : "+l"(from_), "+r"(last_whole_), "+r"(rows_), "+r"(lead_));  // or each step works them out again
  }

  // Starts to fill the tile from `place` along the strip, a multiple of its length.
  __device__ void start(Tile& tile, int place) const {
    if (place > last_whole_) return start_at_edge(tile, top(place), left(place));
#pragma unroll
    for (int down = 0; down < Rows; down += kPassRows)
      start_copy_if(down < rows_, tile.below(first_row(), down, index()), source(place, down));
    if (lead_ < 0) return;
      // A row's lanes share out the tails of all their rows.
#pragma unroll 1
    for (int down = index() * kPassRows; down < rows_; down += Chunks * kPassRows)
      start_copy(tile.tails[first_row() + down], source(place, down) + (Chunks - index()), 16);
  }

  // Each thread calls this once its own copies have arrived. A row stays within one warp.
  __device__ void straighten(Tile& tile) const {
    constexpr int kBatch = kPasses < 4 ? kPasses : 4;
    if (lead_ < 0) return;
    __syncwarp();
#pragma unroll 1
    for (int row = first_row(); row < Rows; row += kBatch * kPassRows) {
      uint4 results[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int down = i * kPassRows;
        const uint4& next = index() == Chunks - 1 ? tile.tails[row + down] : tile.below(row, down, index() + 1);
        const unsigned lead = kPassesAlike ? lead_ : lead_ + (row - first_row() + down) * unsigned(pitch());
        results[i] = shifted(tile.below(row, down, index()), next, lead);
      }
      __syncwarp();
#pragma unroll
      for (int i = 0; i < kBatch; ++i) tile.below(row, i * kPassRows, index()) = results[i];
    }
  }

 private:
  static_assert(Chunks <= 32 && Rows * Chunks % 32 == 0);
  static constexpr int kPassRows = Threads / Chunks, kPasses = ceil_div(Rows, kPassRows);
  // Whether all of a thread's rows miss an aligned address by the same number of bytes.
  static constexpr bool kPassesAlike = kPassRows * sizeof(T) % 16 == 0;

  __device__ static int first_row() { return threadIdx.x / Chunks; }
  __device__ static int index() { return threadIdx.x % Chunks; }
  __device__ int top(int place) const { return Downwards ? place : side_; }
  __device__ int left(int place) const { return Downwards ? side_ : place; }
  __device__ uint64 pitch() const { return matrix_.stride[0] * sizeof(T); }

  __device__ const uint4* source(int place, int down) const {
    const uint64 address = from_ + place * (Downwards ? pitch() : sizeof(T)) + down * pitch();
    return reinterpret_cast<const uint4*>(kPassesAlike ? address : address & ~15ull);
  }

  __device__ void start_at_edge(Tile& tile, int top, int left) const {
    const int width_bytes = min(width_ - left, 1024) * sizeof(T);
#pragma unroll 1
    for (int row = first_row(); row < Rows; row += kPassRows) {
      const uint64 address = uint64(&matrix_(top + row, left));
      const int bytes = top + row < height_ && left < width_ ? width_bytes + address % 16 : 0;
      const uint4* from = reinterpret_cast<const uint4*>(address & ~15ull);
      start_copy(tile.chunk(row, index()), from + index(), min(max(bytes - index() * 16, 0), 16));
      if (index() == Chunks - 1) start_copy(tile.tails[row], from + Chunks, min(max(bytes - Chunks * 16, 0), 16));
    }
  }

  // By `bytes` modulo 16.
  __device__ static uint4 shifted(uint4 low, uint4 high, unsigned bytes) {
    unsigned words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = bytes & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = bytes & 4 ? words[i + 1] : words[i];
    const auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], bytes * 8); };
    return {word(0), word(1), word(2), word(3)};
  }

  Tensor<const T, 2> matrix_;
  int height_, width_, side_;
  int last_whole_;  // up to this place, no chunk reaches past the matrix
  int rows_;        // from this thread's first on
  int lead_;        // the bytes by which its first row misses an aligned address, or -1 if no row does
  uint64 from_;
};
