// A warp reads its segment of a token once, and stores it to the row of each local slot.
#include "common/pack.cuh"
#include "common/routing.cuh"

using T = Element<dtype>;
using Input = Pack<T, pack_elements>;
using Output = Pack<Element<out>, pack_elements>;
using Segment = TokenSegment<pack_elements, held>;

__device__ Output converted(const Input& pack, float factor) {
  if constexpr (scales == none && sizeof(Input) == sizeof(Output)) {
    Output same;
    memcpy(&same, &pack, sizeof(same));
    return same;
  }
  return Output::of([&](int i) { return scales == none ? pack[i] : pack[i] * factor; });
}

template <bool Whole>
__device__ void scatter(const Arguments& args) {
  const Segment segment(args);
  const bool has_token = segment.token < args.tokens;
  const T* x = &args.x(segment.token, segment.column);
  if (has_token && is_in_first(args.prefetch_mb, blockDim.y * 32 * held * sizeof(Input))) {
    Route::prefetch(args, segment.token);
    if (scales == token) prefetch_to_l2(&args.scale(segment.token));
    prefetch_packs<held, Segment::kStep>(x, segment.left);
  }
  wait_and_hand_over(args.handover);
  if (!has_token) return;

  Input packs[held];
#pragma unroll
  for (int i = 0; i < held; ++i)
    packs[i] = Input::load<Whole, read_once>(x + i * Segment::kStep, segment.left - i * Segment::kStep);
  const float token_scale = scales == token ? args.scale(segment.token) : 1;

  for (int first_slot = 0; first_slot < args.topk; first_slot += 32) {
    const Route route(args, segment.token, first_slot + threadIdx.x);
    const float reciprocal = 1 / (scales == expert && route.row >= 0 ? args.scale(route.local_expert) : token_scale);
    for (unsigned lanes = __ballot_sync(~0u, route.row >= 0); lanes != 0; lanes &= lanes - 1) {
      const int lane = __ffs(lanes) - 1;
      const float factor = scales == expert ? __shfl_sync(~0u, reciprocal, lane) : reciprocal;
      auto* y = &args.y(__shfl_sync(~0u, route.row, lane), segment.column);
#pragma unroll
      for (int i = 0; i < held; ++i)
        converted(packs[i], factor).store<Whole, write_once>(y + i * Segment::kStep, segment.left - i * Segment::kStep);
    }
  }
}

extern "C" __global__ void __launch_bounds__(512, 1) moe_scatter(const Arguments args) {
  Input::tiles(args.x, args.hidden) && Output::tiles(args.y, args.hidden) ? scatter<true>(args) : scatter<false>(args);
}
