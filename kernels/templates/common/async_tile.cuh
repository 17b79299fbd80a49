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

  // Starts to copy the tile at (top, left) of a height x width matrix, with zeros past its edges.
  template <int Threads>
  __device__ void fill(Tensor<const T, 2> matrix, int height, int width, int top, int left) {
    const bool aligned = (uint64(matrix.data) | matrix.stride[0] * sizeof(T)) % 16 == 0;
    const unsigned thread = threadIdx.x % Threads;
    const auto piece = [&](unsigned i) -> Piece {
      const int row = top + i / Chunks, column = left + i % Chunks * kChunkElements;
      const int count = row < height ? max(width - column, 0) : 0;
      return {chunk(i / Chunks, i % Chunks), count > 0 ? &matrix(row, column) : matrix.data, count};
    };
    if (aligned) {
#pragma unroll
      for (int first = 0; first < Rows * Chunks; first += Threads) {
        if (first + Threads <= Rows * Chunks || first + thread < Rows * Chunks) start_copy(piece(first + thread));
      }
    } else if (Rows * Chunks % Threads == 0 && left + (Chunks + 1) * kChunkElements <= width) {
      constexpr int kBatch = Rows * Chunks < 4 * Threads ? ceil_div(Rows * Chunks, Threads) : 4;
#pragma unroll 1
      for (int first = thread; first < Rows * Chunks; first += kBatch * Threads) {
        uint4 loaded[kBatch];
#pragma unroll
        for (int i = 0; i < kBatch; ++i) loaded[i] = load_words(piece(first + i * Threads));
#pragma unroll
        for (int i = 0; i < kBatch; ++i) piece(first + i * Threads).to = loaded[i];
      }
    } else {
#pragma unroll 1
      for (int i = thread; i < Rows * Chunks; i += Threads) copy_elements(piece(i));
    }
  }

 private:
  static constexpr int kChunkElements = 16 / sizeof(T);

  struct Piece {
    uint4& to;
    const T* from;
    int count;  // of the elements from there to the row's end
  };

  __device__ static void start_copy(Piece piece) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(&piece.to)), "l"(piece.from),
                 "r"(int(min(piece.count, kChunkElements) * sizeof(T)))
                 : "memory");
  }

  // For a chunk that does not end its row. Nothing hides these loads' latency, so later chunks are called into L2.
  __device__ static uint4 load_words(Piece piece) {
    constexpr int kAhead = 1024 / sizeof(T);
    if (piece.count > kAhead) asm volatile("prefetch.global.L2 [%0];" ::"l"(piece.from + kAhead));
    const auto* aligned = reinterpret_cast<const unsigned*>(uint64(piece.from) & ~3ull);
    const unsigned shift = uint64(piece.from) % 4 * 8;
    unsigned words[5];
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = piece.count > 0 ? aligned[i] : 0;
    return {__funnelshift_r(words[0], words[1], shift), __funnelshift_r(words[1], words[2], shift),
            __funnelshift_r(words[2], words[3], shift), __funnelshift_r(words[3], words[4], shift)};
  }

  __device__ static void copy_elements(Piece piece) {
    Vector<T, kChunkElements> elements = {};
#pragma unroll
    for (int i = 0; i < kChunkElements; ++i) {
      if (i < piece.count) elements.element[i] = piece.from[i];
    }
    reinterpret_cast<decltype(elements)&>(piece.to) = elements;
  }

  uint4 chunks_[Rows][Chunks];
};
