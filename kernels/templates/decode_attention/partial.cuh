// Attention over some of a sequence's tokens, and how such parts add up. The order of the sums never varies.
#pragma once

#include "indexing.cuh"

// Below every score, but finite, so that differences of maxima are never NaN.
constexpr float kNoScore = -0x1.fffffep127f;
constexpr unsigned kQuads = dim / 4;

// For one query head. Weights are relative to the greatest score, which is in units of log 2.
struct alignas(16) Partial {
  float sums[dim];
  float greatest, weight;
};
static_assert(sizeof(Partial) == partial_bytes);

// Four neighbouring elements of a Partial.
struct Quad {
  float4 sums = {};
  float greatest = kNoScore, weight = 0;

  __device__ static Quad of(const Partial& partial, unsigned index) {
    return {reinterpret_cast<const float4*>(partial.sums)[index], partial.greatest, partial.weight};
  }

  __device__ void add(const Quad& other) {
    const float top = fmaxf(greatest, other.greatest);
    const float own = exp2f(greatest - top), theirs = exp2f(other.greatest - top);
    sums = {sums.x * own + other.sums.x * theirs, sums.y * own + other.sums.y * theirs,
            sums.z * own + other.sums.z * theirs, sums.w * own + other.sums.w * theirs};
    weight = weight * own + other.weight * theirs;
    greatest = top;
  }

  __device__ Quad in_lane_at(int distance) const {
    const auto fetch = [&](float own) { return __shfl_xor_sync(~0u, own, distance); };
    return {{fetch(sums.x), fetch(sums.y), fetch(sums.z), fetch(sums.w)}, fetch(greatest), fetch(weight)};
  }

  __device__ void store_in(Partial& partial, unsigned index) const {
    reinterpret_cast<float4*>(partial.sums)[index] = sums;
    if (index == 0) partial.greatest = greatest, partial.weight = weight;
  }

  __device__ void store_result(Value& row, unsigned index) const {
    const float scale = weight == 0 ? 0 : __fdividef(1, weight);
    Values<4>::at((&row)[4 * index]) = {{sums.x * scale, sums.y * scale, sums.z * scale, sums.w * scale}};
  }
};

// The threads that share a merge, in whole warps. `lanes` neighbours, a power of two, share each quad.
struct MergeTeam {
  unsigned thread, threads, lanes;
};

// Merges `parts` partials for each of `queries` heads. `part_at(i)` gives the first head's i-th partial, and
// `store(query, index, quad)` takes the results.
template <class PartAt, class Store>
__device__ void merge_partials(MergeTeam team, unsigned queries, unsigned parts, PartAt part_at, Store store) {
  constexpr int kTogether = 4;  // loads in flight
  const unsigned shift = __ffs(team.lanes) - 1;
#pragma unroll 1
  for (unsigned item = team.thread; item >> shift < queries * kQuads; item += team.threads) {
    const unsigned query = (item >> shift) / kQuads, index = (item >> shift) % kQuads, lane = item & team.lanes - 1;
    Quad total;
#pragma unroll 1
    for (unsigned first = lane; first < parts; first += kTogether * team.lanes) {
      Quad quads[kTogether];
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        if (const unsigned part = first + i * team.lanes; part < parts)
          quads[i] = Quad::of(part_at(part)[query], index);
      }
#pragma unroll
      for (const Quad& quad : quads) total.add(quad);
    }
#pragma unroll 1
    for (int distance = 1; distance < team.lanes; distance *= 2) total.add(total.in_lane_at(distance));
    if (lane == 0) store(query, index, total);
  }
}
