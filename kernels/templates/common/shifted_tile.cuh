// An AsyncTile whose copies are asynchronous for rows of any alignment (sm_80). Such a row arrives as the aligned
// chunks that cover it, and is then shifted into place.
#pragma once

#include "common/async_tile.cuh"

template <class T, int Rows, int Chunks>
class ShiftedTile : public AsyncTile<T, Rows, Chunks> {
 public:
  // As AsyncTile::fill, for a `left` of whole chunks.
  template <int Threads>
  __device__ void start(Tensor<const T, 2> matrix, int height, int width, int top, int left) {
    if (this->is_aligned(matrix)) return this->template fill_aligned<Threads>(matrix, height, width, top, left);
    const int index = threadIdx.x % Chunks, width_bytes = min(width - left, 1024) * sizeof(T);
#pragma unroll 2
    for (int row = threadIdx.x / Chunks; row < Rows; row += Threads / Chunks) {
      const uint64 address = uint64(&matrix(top + row, left));
      const int bytes = top + row < height ? width_bytes + address % 16 : 0;
      const uint4* from = reinterpret_cast<const uint4*>(address & ~15ull);
      start_copy(this->chunk(row, index), from + index, min(max(bytes - index * 16, 0), 16));
      if (index == Chunks - 1) start_copy(tails_[row], from + Chunks, min(max(bytes - Chunks * 16, 0), 16));
    }
  }

  // Each thread calls this once its own copies have arrived. A row stays within one warp.
  template <int Threads>
  __device__ void straighten(Tensor<const T, 2> matrix, int top) {
    static_assert(Chunks <= 32 && Rows * Chunks % 32 == 0);
    if (this->is_aligned(matrix)) return;
    const int index = threadIdx.x % Chunks;
    __syncwarp();
#pragma unroll 2
    for (int row = threadIdx.x / Chunks; row < Rows; row += Threads / Chunks) {
      uint4& own = this->chunk(row, index);
      const uint4 result = shifted(own, index == Chunks - 1 ? tails_[row] : this->chunk(row, index + 1),
                                   uint64(&matrix(top + row, 0)) % 16);
      __syncwarp();
      own = result;
    }
  }

 private:
  __device__ static uint4 shifted(uint4 low, uint4 high, unsigned bytes) {
    unsigned words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = bytes & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = bytes & 4 ? words[i + 1] : words[i];
    const auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], bytes * 8); };
    return {word(0), word(1), word(2), word(3)};
  }

  uint4 tails_[Rows];
};
