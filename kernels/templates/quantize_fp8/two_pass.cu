// One scale for a tensor of any size. Each block raises the scale to what its own tile needs, and a second pass applies
// it. Positive floats order as integers, so the atomics are exact and need no workspace.
#include "common/early_start.cuh"
#include "common/team.cuh"
#include "scale.cuh"

constexpr int kStep = threads * Input::kCount;
static_assert(held * kStep == tile);

// A thread's share of a tile, which lies within one row. Dense rows count as one.
struct Share {
  const T* x;
  Fp8* y;
  int left;

  __device__ Share(const Arguments& args, unsigned index) {
    const bool is_dense = args.x.stride[0] == args.k && args.y.stride[0] == args.k;
    const int64 length = is_dense ? args.m * args.k : args.k;
    const unsigned per_row = ceil_div(length, tile);
    const int64 column = int64(index % per_row) * tile + threadIdx.x * Input::kCount;
    x = &args.x(index / per_row, column);
    y = &args.y(index / per_row, column);
    left = min(length - column, int64(tile));
  }

  template <bool Whole>
  __device__ void wait_and_load(Input (&packs)[held], int prefetch_mb) const {
    if (is_in_first(prefetch_mb, tile * sizeof(T))) prefetch_packs<held>(x, kStep, left);
    wait_and_hand_over(0);
#pragma unroll
    for (int i = 0; i < held; ++i) packs[i] = Input::load<Whole>(x + i * kStep, left - i * kStep);
  }
};

template <bool Whole>
__device__ void raise(const Arguments& args) {
  Input packs[held];
  Share(args, blockIdx.x).wait_and_load<Whole>(packs, args.prefetch_mb);
  LargestMagnitude largest;
#pragma unroll
  for (const Input& pack : packs) largest.include(pack);
  Team<threads> team;
  const float scale = largest.scale_over(team);
  if (threadIdx.x == 0) atomicMax(reinterpret_cast<unsigned*>(args.scale.data), __float_as_uint(scale));
}

template <bool Whole>
__device__ void apply(const Arguments& args) {
  const Share share(args, gridDim.x - 1 - blockIdx.x);  // backwards, since the first pass left the end of x in L2
  Input packs[held];
  share.wait_and_load<Whole>(packs, 0);
  const Divisor scale(*args.scale.data);
#pragma unroll
  for (int i = 0; i < held; ++i) quantized(packs[i], scale).store<Whole>(share.y + i * kStep, share.left - i * kStep);
}

extern "C" __global__ void clear_scale(const Arguments args) {
  wait_and_hand_over(0);
  *args.scale.data = kLeastScale;
}

extern "C" __global__ void __launch_bounds__(threads, 1) raise_scale(const Arguments args) {
  Input::tiles(args.x, args.k) ? raise<true>(args) : raise<false>(args);
}

extern "C" __global__ void __launch_bounds__(threads, 1) apply_scale(const Arguments args) {
  Input::tiles(args.x, args.k) && Output::tiles(args.y, args.k) ? apply<true>(args) : apply<false>(args);
}
