// One team for each scale. It keeps its elements in registers while it finds their largest, so each crosses the memory
// bus once. What does not fit there is read again.
#include "common/early_start.cuh"
#include "common/team.cuh"
#include "scale.cuh"

using ScaleTeam = Team<scales == block ? 128 / Input::kCount / held : kAnyCluster>;

// The elements that share a scale. Teams past the last span have a length of -1, but still join the reduction.
struct Span {
  const T* x;
  Fp8* y;
  float* scale;
  int length;
};

__device__ Span span_of(const Arguments& args, unsigned index) {
  if (scales == tensor) return {args.x.data, args.y.data, args.scale.data, int(args.m * args.k)};
  const unsigned per_row = scales == block ? ceil_div(unsigned(args.k), 128u) : 1;
  const unsigned line = index / per_row, part = index % per_row;
  const int left = line < args.m ? args.k - part * 128 : -1;
  return {&args.x(line, part * 128), &args.y(line, part * 128), &args.scale(line, part),
          scales == block ? min(left, 128) : left};
}

template <bool Whole>
__device__ void quantize(const Arguments& args) {
  constexpr int kHeld = Whole ? held : 1;  // loose elements take a register each
  constexpr bool kHoldsAll = scales == block && Whole;
  ScaleTeam team;
  const Span span = span_of(args, team.index());
  const int step = team.size() * Input::kCount, first = team.rank() * Input::kCount;
  const T* x = span.x + first;
  Fp8* y = span.y + first;
  const int left = span.length - first;

  if (is_in_first(args.prefetch_mb, blockDim.x * blockDim.y * held * sizeof(Input)))
    prefetch_packs<kHeld>(x, step, left);
  wait_for_previous_kernel();

  Input packs[kHeld];
  LargestMagnitude largest;
#pragma unroll
  for (int i = 0; i < kHeld; ++i) packs[i] = Input::load<Whole>(x + i * step, left - i * step);
#pragma unroll 2
  for (int i = kHeld * step; !kHoldsAll && i < left; i += step) largest.include(Input::load<Whole>(x + i, left - i));
#pragma unroll
  for (const Input& pack : packs) largest.include(pack);

  const float scale = largest.scale_over(team);
  const Divisor divisor(scale);
#pragma unroll
  for (int i = 0; i < kHeld; ++i) quantized(packs[i], divisor).store<Whole>(y + i * step, left - i * step);
#pragma unroll 2
  for (int i = kHeld * step; !kHoldsAll && i < left; i += step)
    quantized(Input::load<Whole>(x + i, left - i), divisor).template store<Whole>(y + i, left - i);
  if (first == 0 && span.length >= 0) *span.scale = scale;
}

extern "C" __global__ void __launch_bounds__(scales == block ? 256 : 1024, scales == block ? 5 : 1)
    quantize_in_teams(const Arguments args) {
  let_next_kernel_start();  // mostly a GEMM, which can fetch its weights meanwhile
  if (Input::tiles(args.x, args.k) && Output::tiles(args.y, args.k)) {
    quantize<true>(args);
  } else {
    quantize<false>(args);
  }
}
