// Fused residual add and RMSNorm. The `threads` threads of a row keep it in registers while they sum its squares, so
// each element crosses the memory bus once. What does not fit there is read back from `residual`.
#include "common/dependent_launch.cuh"

using T = Element<dtype>;

template <int Lanes>
__device__ float sum_over_lanes(float value) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

__device__ float sum_over_row(float value) {
  if (threads <= 32) return sum_over_lanes<threads>(value);
  constexpr int kWarps = ceil_div(threads, 32);
  __shared__ float warp_sums[rows][kWarps];
  const int lane = threadIdx.x % 32;
  value = sum_over_lanes<32>(value);
  if (lane == 0) warp_sums[threadIdx.y][threadIdx.x / 32] = value;
  __syncthreads();
  return sum_over_lanes<32>(lane < kWarps ? warp_sums[threadIdx.y][lane] : 0);
}

// A part is what one load moves: a uint4, or one element. It stays packed until it is used, since the compiler would
// otherwise give each 16-bit element a register of its own.
template <class Part>
constexpr int kWidth = sizeof(Part) / sizeof(T);

template <class Part, class Function>
__device__ Part elementwise(Part first, Part second, Function function) {
  using Elements = Vector<T, kWidth<Part>>;
  auto a = __builtin_bit_cast(Elements, first), b = __builtin_bit_cast(Elements, second);
#pragma unroll
  for (int i = 0; i < kWidth<Part>; ++i) a.element[i] = function(a.element[i], b.element[i]);
  return __builtin_bit_cast(Part, a);
}

template <class Part>
__device__ Part added(Part x, Part residual, float& squares) {
  return elementwise(x, residual, [&](float a, float b) {
    const T sum = a + b;
    squares = fmaf(sum, sum, squares);
    return sum;
  });
}

template <class Part>
__device__ Part scaled(Part sum, Part weight, float scale) {
  return elementwise(sum, weight, [&](float a, float b) { return a * scale * b; });
}

template <class Part>
__device__ void normalize_row(const Arguments& args) {
  // Threads past the last row have no parts, but still join the sum.
  const unsigned place = blockIdx.x * rows + threadIdx.y;
  const int parts = place < args.m ? int(args.n) / kWidth<Part> : 0;
  const int64 row = min(int64(place), args.m - 1);
  const auto* x = reinterpret_cast<const Part*>(&args.x(row, 0));
  const auto* weight = reinterpret_cast<const Part*>(args.weight.data);
  auto* residual = reinterpret_cast<Part*>(&args.residual(row, 0));
  auto* y = reinterpret_cast<Part*>(&args.y(row, 0));
  const auto for_each_held = [&](auto action) {
#pragma unroll
    for (int slot = 0; slot < held; ++slot) {
      if (const int i = slot * threads + threadIdx.x; i < parts) action(slot, i);
    }
  };
  const int first_unheld = held * threads + threadIdx.x;

  // All loads come first, since the compiler cannot move one above a store that may alias it. Their indices are clamped
  // rather than tested, so that no branch keeps them from being in flight together.
  Part sums[held], residuals[held], weights[held];
#pragma unroll
  for (int slot = 0; slot < held; ++slot) {
    const int i = max(min(slot * threads + int(threadIdx.x), parts - 1), 0);
    sums[slot] = x[i];
    residuals[slot] = residual[i];
    weights[slot] = weight[i];
  }
  float squares = 0;
  for_each_held([&](int slot, int i) { residual[i] = sums[slot] = added(sums[slot], residuals[slot], squares); });
#pragma unroll 2
  for (int i = first_unheld; i < parts; i += threads) residual[i] = added(x[i], residual[i], squares);

  const float scale = rsqrtf(sum_over_row(squares) / args.n + args.epsilon);
  for_each_held([&](int slot, int i) { y[i] = scaled(sums[slot], weights[slot], scale); });
#pragma unroll 2
  for (int i = first_unheld; i < parts; i += threads) y[i] = scaled(residual[i], weight[i], scale);
}

__device__ bool rows_are_whole_vectors(const Arguments& args) {
  const auto addresses =
      uint64(args.x.data) | uint64(args.residual.data) | uint64(args.weight.data) | uint64(args.y.data);
  const uint64 lengths = args.n | args.x.stride[0] | args.residual.stride[0] | args.y.stride[0];
  return addresses % sizeof(uint4) == 0 && lengths % kWidth<uint4> == 0;
}

extern "C" __global__ void __launch_bounds__(threads* rows) rmsnorm(const Arguments args) {
  wait_for_previous_kernel();
  if (args.early_start) let_next_kernel_start();
  if (args.n == 0) return;
  if (rows_are_whole_vectors(args)) {
    normalize_row<uint4>(args);
  } else {
    normalize_row<T>(args);
  }
}
