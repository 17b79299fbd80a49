// What moe_scatter and moe_combine share: a warp takes one segment of one token, and its lanes read the token's slots.
#pragma once

#include "common/early_start.cuh"

template <int PackCount, int Packs, bool Whole>
struct TokenSegment {
  static constexpr int kStep = 32 * PackCount;    // between a thread's packs
  static constexpr int kSpread = Whole ? 1 : 32;  // between a pack's elements

  int64 token;
  int start;   // the segment's first column
  int column;  // this thread's
  int left;    // the columns from this thread's first on

  __device__ static unsigned count(const auto& args) { return ceil_div(unsigned(args.hidden), Packs * kStep); }

  // Launch blocks of (32, warps).
  __device__ explicit TokenSegment(const auto& args) {
    const unsigned segments = count(args);
    const unsigned warp = blockIdx.x * blockDim.y + __shfl_sync(~0u, threadIdx.y, 0);  // all lanes agree
    token = warp / segments;
    start = warp % segments * Packs * kStep;
    column = start + threadIdx.x * (Whole ? PackCount : 1);
    left = args.hidden - column;
  }
};

struct Route {
  int row = -1;  // stays so unless the expert is local and the row exists
  int local_expert = 0;

  __device__ Route(const auto& args, int64 token, int slot) {
    if (slot >= args.topk) return;
    const int64 expert = fresh(args.expert_ids(token, slot));
    const int destination = fresh(args.src2dst(token, slot));
    if (expert < args.first || expert > args.last || destination < 0 || destination >= args.rows) return;
    row = destination;
    local_expert = expert - args.first;
  }

  __device__ static void prefetch(const auto& args, int64 token) {
    if (args.topk == 0) return;
    prefetch_to_l2(&args.expert_ids(token, 0));
    prefetch_to_l2(&args.src2dst(token, 0));
  }

 private:
  // Past L1, where a look before the wait could leave a stale copy.
  template <class Index>
  __device__ static Index fresh(const Index& index) {
    return *static_cast<const volatile Index*>(&index);
  }
};
