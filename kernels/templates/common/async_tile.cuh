// A shared-memory tile that a whole block fills from a matrix of any size and alignment (sm_80).
#pragma once

#include "common/types.cuh"

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// `Chunks` 16-byte chunks a row, a power of two.
template <class T, int Rows, int Chunks>
class AsyncTile {
 public:
  // Swizzled, so that the same chunk of eight rows lies in eight different banks.
  __device__ uint4& chunk(int row, int index) {
    constexpr int kSpan = Chunks < 8 ? Chunks : 8;
    return chunks_[row][index ^ row / (8 / kSpan) % kSpan];
  }

  // Starts to copy the tile at (top, left) of a height x width matrix, with zeros past its edges.
  template <int Threads>
  __device__ void fill(Tensor<const T, 2> matrix, int height, int width, int top, int left) {
    const bool aligned = (uint64(matrix.data) | matrix.stride[0] * sizeof(T)) % 16 == 0;
    const auto copy = [&](unsigned i, auto how) {
      const int row = top + i / Chunks, column = left + i % Chunks * kChunkElements;
      const int count = row < height ? min(max(width - column, 0), kChunkElements) : 0;
      how(chunk(i / Chunks, i % Chunks), count > 0 ? &matrix(row, column) : matrix.data, count);
    };
    if (aligned) {
#pragma unroll
      for (int first = 0; first < Rows * Chunks; first += Threads) {
        if (first + Threads <= Rows * Chunks || first + threadIdx.x < Rows * Chunks)
          copy(first + threadIdx.x, start_copy);
      }
    } else {
#pragma unroll 2
      for (int i = threadIdx.x; i < Rows * Chunks; i += Threads) copy(i, copy_elements);
    }
  }

 private:
  static constexpr int kChunkElements = 16 / sizeof(T);

  __device__ static void start_copy(uint4& to, const T* from, int count) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&to)), "l"(from),
                 "r"(int(count * sizeof(T)))
                 : "memory");
  }

  __device__ static void copy_elements(uint4& to, const T* from, int count) {
    unsigned words[4] = {};
#pragma unroll
    for (int i = 0; i < kChunkElements; ++i) {
      if (i < count) words[i * sizeof(T) / 4] |= unsigned(from[i].bits) << i * sizeof(T) % 4 * 8;
    }
    to = {words[0], words[1], words[2], words[3]};
  }

  uint4 chunks_[Rows][Chunks];
};
