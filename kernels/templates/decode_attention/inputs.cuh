// What the tuner runs on: lengths whose mean is `seq`, scattered pages, random head lists, and NaN in every slot that
// must not be read.
#pragma once

#include "common/random.cuh"

// Ragged lengths come in pairs, up to 7/8 of `seq` above and below it.
__device__ int example_length(const Inputs& args, int64 sequence) {
  const bool is_paired = (sequence | 1) < args.batch;
  const int64 offset = even_lengths || !is_paired ? 0 : random_below(1, sequence / 2, args.seq * 7 / 8 + 1);
  return args.seq + (sequence % 2 ? -offset : offset);
}

// Pages that the pool lacks are padding.
__device__ int example_page(const Inputs& args, int64 sequence, int64 entry) {
  const int64 index = sequence * args.table_width + entry;
  return index < args.pages ? random_permutation(2, index, args.pages) : -1;
}

// One block for each sequence.
extern "C" __global__ void inputs(Inputs args) {
  const int64 sequence = blockIdx.x, length = example_length(args, sequence);
  if (blockIdx.y == 0) {
    args.lengths(sequence) = length;
    for (int64 entry = threadIdx.x; head_list && entry < args.selected; entry += blockDim.x) {
      args.head_list(sequence, entry) =
          entry < args.kv_heads ? random_permutation(3 + sequence, entry, args.kv_heads) : -1;
    }
    for (int64 entry = threadIdx.x; paged && entry < args.table_width; entry += blockDim.x) {
      args.block_table(sequence, entry) = example_page(args, sequence, entry);
    }
  }

  const int64 capacity = paged ? args.table_width * args.page_size : args.capacity;
  for (int64 token = max(length - append, 0ll) + blockIdx.y; token < capacity; token += gridDim.y) {
    const int64 page = paged ? example_page(args, sequence, token / args.page_size) : sequence;
    const int64 slot = paged ? token % args.page_size : token;
    for (int64 i = threadIdx.x; page >= 0 && page < (paged ? args.pages : args.batch) && i < args.kv_heads * dim;
         i += blockDim.x) {
      args.k(page, slot, i / dim, i % dim) = args.v(page, slot, i / dim, i % dim) = nanf("");
    }
  }
}
