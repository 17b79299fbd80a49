// Eight elements of a row that lie side by side in shared memory, wherever they come from.
#pragma once

#include "common/streaming_copy.cuh"

using Value = Element<dtype>;

struct Chunk {
  int columns[8];  // negative for a zero

  // `column(j)` is the source of the j-th element.
  template <class Column>
  __device__ explicit Chunk(Column column) {
#pragma unroll
    for (int j = 0; j < 8; ++j) columns[j] = column(j);
  }

  // Whether one 16-byte copy from an aligned row can bring it.
  __device__ bool is_whole() const {
    bool is_run = columns[0] % 8 == 0, is_zero = true;
#pragma unroll
    for (int j = 0; j < 8; ++j) is_run &= columns[j] == columns[0] + j, is_zero &= columns[j] < 0;
    return is_run || is_zero;
  }

  __device__ void copy_elements(uint4& to, const Value* row, bool row_exists) const {
    Vector<Value, 8> values = {};
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      if (row_exists && columns[j] >= 0) values.element[j] = row[columns[j]];
    }
    to = reinterpret_cast<uint4&>(values);
  }
};

// The whole chunks at one column of a matrix. A negative row or column gives zeros.
template <class Pitch = int64>
class ChunkSource {
 public:
  __device__ ChunkSource(Tensor<const Value, 2> matrix, int column)
      : top_(reinterpret_cast<const char*>(matrix.data + column)),
        pitch_(matrix.stride[0] * sizeof(Value)),
        row_limit_(column < 0 ? 0 : 1u << 31) {
    asm volatile("" : "+l"(top_), "+r"(row_limit_));  // or the compiler works them out again for each row
  }

  template <bool EvictFirst = false>
  __device__ void start_copy(uint4& to, int row) const {
    start_streaming_copy<EvictFirst>(to, top_ + int64(row) * pitch_, unsigned(row) < row_limit_);
  }

 private:
  const char* top_;
  Pitch pitch_;
  unsigned row_limit_;
};
