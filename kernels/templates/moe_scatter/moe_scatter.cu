// A warp reads its segment of a token once, and stores it to the row of each local slot.
#include "token.cuh"

// DRAM loses time whenever it turns from writing to reading. So tokens come in phases, and the warps of a phase's first
// tokens fetch a whole phase's worth, `lead` tokens ahead, in one burst.
__device__ void prefetch_phase(const Arguments& args, const auto& segment) {
  const unsigned phase_tokens = max(unsigned((args.phase_mb << 20) / sizeof(T)) / unsigned(args.hidden), 1u);
  const unsigned burst_tokens = min(unsigned(args.burst), phase_tokens), place = unsigned(segment.token) % phase_tokens;
  if (place >= burst_tokens) return;
  const unsigned segments = segment.count(args);
  const unsigned warp = place * segments + segment.column / (held * segment.kStep);
  prefetch_tokens(args, segment.token - place + args.lead, phase_tokens, warp * 32 + threadIdx.x,
                  burst_tokens * segments * 32);
}

template <bool Whole>
__device__ void scatter(const Arguments& args) {
  using Segment = TokenSegment<Input::kCount, held, Whole>;
  constexpr int kSlots = Whole && scales != expert ? 4 : 1;  // whose addresses are worked out together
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
    packs[i] = Input::load<Whole, true>(x + i * Segment::kStep, segment.left - i * Segment::kStep, Segment::kSpread);
  const float token_scale = scales == token ? args.scale(segment.token) : 1;
  Route route(args, segment.token, threadIdx.x);  // in flight together with the token
  const auto reciprocal_for = [&](Route route) {
    return 1 / (scales == expert && route.row >= 0 ? args.scale(route.local_expert) : token_scale);
  };
  float reciprocal = reciprocal_for(route);

  for (int slot = 0; slot < args.topk; slot += kSlots) {
    if (slot % 32 == 0 && slot > 0) {
      route = Route(args, segment.token, slot + threadIdx.x);
      if (scales == expert) reciprocal = reciprocal_for(route);
    }
    int rows[kSlots];
#pragma unroll
    for (int j = 0; j < kSlots; ++j) rows[j] = __shfl_sync(~0u, route.row, slot + j);
#pragma unroll
    for (int j = 0; j < kSlots; ++j) {
      const float factor = scales == expert ? __shfl_sync(~0u, reciprocal, slot + j) : reciprocal;
      const int left = rows[j] < 0 ? 0 : segment.left;
      auto* y = &args.y(rows[j], segment.column);
#pragma unroll
      for (int i = 0; i < held; ++i)
        converted(packs[i], factor)
            .store<Whole, write_once>(y + i * Segment::kStep, left - i * Segment::kStep, Segment::kSpread);
    }
  }
}

extern "C" __global__ void __launch_bounds__(512, 1) moe_scatter(const Arguments args) {
  Input::tiles(args.x, args.hidden) && Output::tiles(args.y, args.hidden) ? scatter<true>(args) : scatter<false>(args);
}
