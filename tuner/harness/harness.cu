// Fills inputs and judges outputs, for tensors of any dtype.
#include "common/clock.cuh"
#include "common/peers.cuh"
#include "common/random.cuh"

template <class Action>
__device__ void with_element(int dtype, Action action) {
  switch (dtype) {
#if __CUDA_ARCH__ >= 890
    case fp8: return action(Fp8());
#endif
    case bf16: return action(Bf16());
    case fp16: return action(Fp16());
    case fp32: return action(float());
    case fp64: return action(double());
    case u8: return action((unsigned char)0);
    case i32: return action(int());
    case i64: return action(int64());
    default: __trap();
  }
}

__device__ int64 grid_threads() { return gridDim.x * int64(blockDim.x); }

// Rows of `width` elements lie `pitch` apart. Draws from [low, high), or from the standard normal if low > high.
extern "C" __global__ void fill(void* data, int dtype, int64 count, int64 width, int64 pitch, uint64 seed, double low,
                                double high) {
#pragma unroll 1  // every run with an empty cache waits for this file to compile
  for (int64 i = thread_index(); i < count; i += grid_threads()) {
    const double value =
        low > high ? random_normal(seed, i) : low + (high - low) * (random_bits(seed, i) >> 11) * 0x1p-53;
    const int64 place = width == pitch ? i : i / width * pitch + i % width;
    with_element(dtype, [&]<class T>(T) { static_cast<T*>(data)[place] = T(value); });
  }
}

struct Findings {
  uint64 wrong, last_wrong;
  uint64 strayed, last_strayed;
  double got, expected, slack;  // only when one element is compared
};

template <class T>
__device__ bool agrees(T got, Expected expected, double slack) {
  if (isnan(expected.value)) return isnan(double(got));
  if (isinf(expected.value)) return double(got) == expected.value;
  if (double(T(0.5f)) == 0) return fabs(double(got) - expected.value) <= slack;
  // A result that is narrower than fp64 passes through fp32 on its way.
  slack += sizeof(T) < 8 ? 0x1p-22 * fabs(expected.value) + 0x1p-126 : 0;
  return double(T(expected.value - slack)) <= double(got) && double(got) <= double(T(expected.value + slack));
}

// Covers a whole allocation. Outside what the reference assigned, it must still hold the bytes of `before`.
extern "C" __global__ void compare(const void* data, const unsigned char* before, const Expected* expected, int dtype,
                                   int64 first, int64 end, double leniency, Findings* findings) {
  with_element(dtype, [&]<class T>(T) {
    for (int64 i = first + thread_index(); i < end; i += grid_threads()) {
      const T got = static_cast<const T*>(data)[i];
      if (end - first == 1) *findings = {0, 0, 0, 0, double(got), expected[i].value, expected[i].slack};
      bool changed = false;
      for (int64 byte = i * sizeof(T); byte < (i + 1) * sizeof(T); ++byte) {
        changed |= static_cast<const unsigned char*>(data)[byte] != before[byte];
      }
      if (expected[i].assigned ? agrees(got, expected[i], expected[i].slack * leniency) : !changed) continue;
      atomicAdd(expected[i].assigned ? &findings->wrong : &findings->strayed, 1);
      atomicMax(expected[i].assigned ? &findings->last_wrong : &findings->last_strayed, uint64(i));
    }
  });
}

extern "C" __global__ void add_checksum(const uint4* data, int64 count, uint64* checksum) {
  uint64 sum = 0;
#pragma unroll 4
  for (int64 i = thread_index(); i < count; i += grid_threads()) {
    const uint4 words = data[i];
    sum += (words.x + 3ull * words.y + 5ull * words.z + 7ull * words.w) * (2 * unsigned(i) + 1);
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0 && sum != 0) atomicAdd(checksum, sum);
}

// Stands for a neighbour that knows nothing of dependent launch.
extern "C" __global__ void ordinary() {}

// Watches the clock for a while, and reports the longest time for which it was not running.
extern "C" __global__ void watch(uint64 duration_ns, uint64* longest_gap_ns) {
  if (threadIdx.x != 0) return;
  const uint64 start = wall_clock_ns();
  uint64 last = start, longest = 0;
  for (uint64 turn = 0; turn < duration_ns && last - start < duration_ns; ++turn) {
    const uint64 now = wall_clock_ns();
    longest = now - last > longest ? now - last : longest;
    last = now;
  }
  *longest_gap_ns = longest;
}

// Ends once every rank of the group has come this far.
extern "C" __global__ void meet_peers(const __grid_constant__ Peers peers) {
  if (warp_index() == 0) PeerCall(peers).meet(true, 1);
}
