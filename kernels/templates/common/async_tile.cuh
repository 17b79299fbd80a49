// A shared-memory tile that a block or a warp fills from a matrix of any size and alignment (sm_80).
#pragma once

#include "common/types.cuh"

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

__device__ inline void wait_for_all_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Starts to copy one value, or a zero.
__device__ inline void start_copy(float& to, const float* from, bool exists) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(&to)), "l"(from), "r"(exists * 4)
               : "memory");
}

// Starts to copy the first `bytes` of a chunk, and to zero the rest. With no bytes, `from` is not touched.
__device__ inline void start_copy(uint4& to, const void* from, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&to)), "l"(from), "r"(bytes)
               : "memory");
}

// `Chunks` 16-byte chunks a row, a power of two.
template <class T, int Rows, int Chunks>
class AsyncTile {
 public:
  // Swizzled as TMA does it, so that the same chunk of eight rows lies in eight different banks.
  __device__ uint4& chunk(unsigned row, unsigned index) {
    constexpr int kSpan = Chunks < 8 ? Chunks : 8;
    return chunks_[row][index ^ row / (8 / kSpan) % kSpan];
  }

  __device__ T& operator()(unsigned row, unsigned column) {
    return reinterpret_cast<T*>(&chunk(row, column / kChunkElements))[column % kChunkElements];
  }

  __device__ static bool is_aligned(Tensor<const T, 2> matrix) {
    return (uint64(matrix.data) | matrix.stride[0] * sizeof(T)) % 16 == 0;
  }

  // Starts to copy the tile at (top, left) of a height x width matrix, with zeros past its edges. Rows that are not
  // aligned go an element at a time, and the thread waits for them: see ShiftedTile.
  template <int Threads>
  __device__ void fill(Tensor<const T, 2> matrix, int height, int width, int top, int left) {
    if (is_aligned(matrix)) return fill_aligned<Threads>(matrix, height, width, top, left);
#pragma unroll 1
    for (int i = threadIdx.x % Threads; i < Rows * Chunks; i += Threads) {
      const int row = top + i / Chunks, column = left + i % Chunks * kChunkElements;
      Vector<T, kChunkElements> elements = {};
#pragma unroll
      for (int j = 0; j < kChunkElements; ++j) {
        if (row < height && column + j < width) elements.element[j] = matrix(row, column + j);
      }
      reinterpret_cast<decltype(elements)&>(chunk(i / Chunks, i % Chunks)) = elements;
    }
  }

 protected:
  static constexpr int kChunkElements = 16 / sizeof(T);

  template <int Threads>
  __device__ void fill_aligned(Tensor<const T, 2> matrix, int height, int width, int top, int left) {
    constexpr int kPassRows = Threads / Chunks;
    const unsigned first = threadIdx.x % Threads / Chunks, index = threadIdx.x % Chunks;
    const int column = left + index * kChunkElements, bytes = min(max(width - column, 0), kChunkElements) * sizeof(T);
    const int rows = bytes > 0 ? height - top - first : 0;
    const T* from = &matrix(top + first, column);
#pragma unroll
    for (int row = 0; row < Rows; row += kPassRows, from += kPassRows * matrix.stride[0]) {
      if (row + kPassRows <= Rows || first + row < Rows)
        start_copy(chunk(first + row, index), from, row < rows ? bytes : 0);
    }
  }

 private:
  uint4 chunks_[Rows][Chunks];
};
