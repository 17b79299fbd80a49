// Test inputs for moe_scatter and moe_combine, from one thread for each slot.
#pragma once

#include "common/random.cuh"

// The rows are a true permutation. There are as many experts after `last` as before `first`, and unless all are local,
// some slots hold indices outside their ranges.
__device__ void fill_routes(const auto& args) {
  const int64 slot = thread_index(), slots = args.tokens * args.topk;
  if (slot >= slots) return;
  auto& expert = args.expert_ids(slot / args.topk, slot % args.topk);
  auto& row = args.src2dst(slot / args.topk, slot % args.topk);
  expert = random_below(1, slot, args.first + args.last + 1);
  row = random_permutation(2, slot, slots);
  if (args.first == 0) return;
  if (slot % 61 == 7) expert = -1;
  if (slot % 61 == 8) row = -1;
  if (slot % 61 == 9) row = args.rows;
}
