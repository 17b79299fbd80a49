// The writes that need no attention: zeros for inactive heads and empty sequences, and the new token's key and value.
#pragma once

#include "indexing.cuh"

__device__ inline bool is_listed(const Arguments& args, int sequence, int kv_head) {
  if constexpr (!head_list) return true;
  bool found = false;
#pragma unroll 4
  for (int entry = 0; entry < int(args.selected); ++entry) found |= args.head_list(sequence, entry) == kv_head;
  return found;
}

__device__ inline void store_new_token(const Arguments& args, int sequence, int kv_head, int element) {
  using Chunk = Values<8>;
  const Chunk key = Chunk::at(args.new_k(sequence, kv_head, element));
  const Chunk value = Chunk::at(args.new_v(sequence, kv_head, element));
  const int length = args.lengths(sequence);
  if (length <= 0 || length > capacity_of(args)) return;
  const Place place = place_of(args, sequence, length - 1);
  if (!exists(args, place)) return;
  Chunk::at(const_cast<Value&>(args.k(place.page, place.slot, kv_head, element))) = key;
  Chunk::at(const_cast<Value&>(args.v(place.page, place.slot, kv_head, element))) = value;
}

// The whole grid shares them, 16 bytes of a KV head to a thread.
__device__ inline void make_side_writes(const Arguments& args) {
  constexpr unsigned kChunks = dim / 8;
  const unsigned kv_heads = args.kv_heads, rows = unsigned(args.batch) * kv_heads, block_rows = blockDim.x / kChunks;
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  const uint64 grid_rows = uint64(gridDim.x * gridDim.y) * block_rows;
#pragma unroll 1
  for (uint64 row = uint64(block) * block_rows + threadIdx.x / kChunks; row < rows; row += grid_rows) {
    const int sequence = unsigned(row) / kv_heads, kv_head = unsigned(row) % kv_heads;
    const int element = threadIdx.x % kChunks * 8;
    if constexpr (append) store_new_token(args, sequence, kv_head, element);
    if (stored_tiles(args, sequence) > 0 & is_listed(args, sequence, kv_head)) continue;
    const int group = group_of(args);
#pragma unroll 1
    for (int head = kv_head * group; head < (kv_head + 1) * group; ++head) {
      Values<8>::at(args.out(sequence, head, element)) = {};
    }
  }
}
