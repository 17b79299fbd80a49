// A warp sums its segment of a token's local rows in the order of the slots, with `loads` rows in flight.
#include "common/pack.cuh"
#include "common/routing.cuh"

using T = Element<dtype>;
using Row = Pack<T>;

// The routes may still change, but a stale one is in range too, and only wastes a prefetch.
// Four lanes share a slot, and take a sector each.
__device__ void prefetch_rows(const Arguments& args, const auto& segment) {
  constexpr int kSector = 32 / sizeof(T);
  if (segment.column == 0 && args.topk > 0) prefetch_to_l2(&args.weights(segment.token, 0));
  const int column = segment.start + threadIdx.x % 4 * kSector;
#pragma unroll 1
  for (int slot = threadIdx.x / 4; slot < args.topk; slot += 8) {
    const Route guess(args, segment.token, slot);
    if (guess.row >= 0) prefetch_packs<4 * held>(&args.x(guess.row, column), 4 * kSector, args.hidden - column);
  }
}

template <bool Whole>
__device__ void combine(const Arguments& args) {
  using Segment = TokenSegment<Row::kCount, held, Whole>;
  constexpr int kLoads = Whole ? loads : loads / 2;  // loose elements take a register each
  const Segment segment(args);
  const bool has_token = segment.token < args.tokens;
  if (has_token && is_in_first(args.prefetch_mb, blockDim.y * 32 * held * sizeof(Row) * args.topk))
    prefetch_rows(args, segment);
  wait_and_hand_over(args.handover);
  if (!has_token) return;

  float sums[held][Row::kCount] = {};
  for (int first_slot = 0; first_slot < args.topk; first_slot += 32) {
    const int slot = first_slot + threadIdx.x;
    const float own_weight = slot < args.topk ? float(args.weights(segment.token, slot)) : 0;
    const Route route(args, segment.token, slot);
    for (unsigned lanes = __ballot_sync(~0u, route.row >= 0); lanes != 0;) {
      Row packs[kLoads][held];
      float weights[kLoads];
#pragma unroll
      for (int j = 0; j < kLoads; ++j, lanes &= lanes - 1) {
        const int lane = __ffs(lanes) - 1;
        const T* x = &args.x(__shfl_sync(~0u, route.row, lane), segment.column);
        const float weight = __shfl_sync(~0u, own_weight, lane);
        const int left = lanes != 0 ? segment.left : 0;
        weights[j] = lanes != 0 ? weight : 0;
#pragma unroll
        for (int i = 0; i < held; ++i)
          packs[j][i] =
              Row::load<Whole, read_once>(x + i * Segment::kStep, left - i * Segment::kStep, Segment::kSpread);
      }
#pragma unroll
      for (int j = 0; j < kLoads; ++j) {
#pragma unroll
        for (int i = 0; i < held * Row::kCount; ++i) {
          float& sum = sums[i / Row::kCount][i % Row::kCount];
          sum = fmaf(weights[j], packs[j][i / Row::kCount][i % Row::kCount], sum);
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < held; ++i) {
    const Row total = Row::of([&](int e) { return sums[i][e]; });
    total.store<Whole, write_once>(&args.y(segment.token, segment.column + i * Segment::kStep),
                                   segment.left - i * Segment::kStep, Segment::kSpread);
  }
}

extern "C" __global__ void __launch_bounds__(512, 1) moe_combine(const Arguments args) {
  Row::tiles(args.x, args.hidden) && Row::tiles(args.y, args.hidden) ? combine<true>(args) : combine<false>(args);
}
