// A warp reads its segment of a token once, and stores it to the row of each local slot.
#include "token.cuh"

using Segment = TokenSegment<Input::kCount, held>;

// DRAM loses time whenever it turns from writing to reading. So tokens come in phases, and the warps of a phase's first
// tokens fetch a whole phase's worth, `lead` tokens ahead, in one burst.
__device__ void prefetch_phase(const Arguments& args, const Segment& segment) {
  const unsigned phase_tokens = max(unsigned((args.phase_mb << 20) / sizeof(T)) / unsigned(args.hidden), 1u);
  const unsigned burst_tokens = min(unsigned(args.burst), phase_tokens), place = unsigned(segment.token) % phase_tokens;
  if (place >= burst_tokens) return;
  const unsigned segments = ceil_div(unsigned(args.hidden), held * Segment::kStep);
  const unsigned warp = place * segments + segment.column / (held * Segment::kStep);
  prefetch_tokens(args, segment.token - place + args.lead, phase_tokens, warp * 32 + threadIdx.x,
                  burst_tokens * segments * 32);
}

template <bool Whole>
__device__ void scatter(const Arguments& args) {
  const Segment segment(args);
  const bool has_token = segment.token < args.tokens;
  const T* x = &args.x(segment.token, segment.column);
  if (is_in_first(args.prefetch_mb, blockDim.y * 32 * held * sizeof(Input))) {
#pragma unroll
    for (int i = 0; i < held; ++i) prefetch_line(args, segment.token, segment.column + i * Segment::kStep);
  }
  if (args.phase_mb > 0) prefetch_phase(args, segment);
  wait_and_hand_over(args.handover);
  if (!has_token) return;

  Input packs[held];
#pragma unroll
  for (int i = 0; i < held; ++i)
    packs[i] = Input::load<Whole, true>(x + i * Segment::kStep, segment.left - i * Segment::kStep);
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
