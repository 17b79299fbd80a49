// Attention over some of a sequence's tokens, and how such parts add up. The order of the sums never varies.
#pragma once

#include "common/fast_math.cuh"
#include "common/fragment.cuh"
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

  // The same part, relative to a greater score.
  __device__ Quad relative_to(float score) const {
    const float fade = fast_exp2(greatest - score);
    return {{sums.x * fade, sums.y * fade, sums.z * fade, sums.w * fade}, score, weight * fade};
  }

  template <int Count>
  __device__ void add(const Quad (&others)[Count]) {
    float top = greatest;
#pragma unroll
    for (const Quad& other : others) top = fmaxf(top, other.greatest);
    *this = relative_to(top);
#pragma unroll
    for (const Quad& other : others) {
      const Quad part = other.relative_to(top);
      sums += part.sums;
      weight += part.weight;
    }
  }

  __device__ void add_across(unsigned lanes) {
    float top = greatest;
#pragma unroll 1
    for (int distance = 1; distance < lanes; distance *= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, distance));
    *this = relative_to(top);
#pragma unroll 1
    for (int distance = 1; distance < lanes; distance *= 2) {
      const auto other = [&](float own) { return __shfl_xor_sync(~0u, own, distance); };
      sums += {other(sums.x), other(sums.y), other(sums.z), other(sums.w)};
      weight += other(weight);
    }
  }

  __device__ void store_in(Partial& partial, unsigned index) const {
    reinterpret_cast<float4*>(partial.sums)[index] = sums;
    if (index == 0) partial.greatest = greatest, partial.weight = weight;
  }
};

// The rows of `out` for a column's query heads.
class Results {
 public:
  __device__ Results(const Arguments& args, int sequence, int first_head)
      : first_(&args.out(sequence, first_head, 0)), stride_(args.out.stride[1]) {}

  // Or the compiler leaves it until the first store.
  __device__ void work_out_now() { asm volatile("" : "+l"(first_), "+l"(stride_)); }

  __device__ void store(unsigned query, unsigned index, const Quad& quad) const {
    const float scale = quad.weight == 0 ? 0 : __fdividef(1, quad.weight);
    const Values<4> values{{quad.sums.x * scale, quad.sums.y * scale, quad.sums.z * scale, quad.sums.w * scale}};
    Value* const to = first_ + query * stride_ + 4 * index;
    __builtin_assume(__isGlobal(to));
    if constexpr (aligned) *reinterpret_cast<uint2*>(to) = {values.pair(0), values.pair(1)};
    if constexpr (!aligned) Values<4>::at(*to) = values;
  }

 private:
  Value* first_;
  int64 stride_;
};

constexpr int kPartsTogether = 4;  // loads that a merging thread has in flight

// The threads that share a merge, in whole warps. `lanes` neighbours, a power of two, share each quad.
struct MergeTeam {
  unsigned thread, threads, lanes;

  __device__ bool has_work(unsigned queries) const { return thread < queries * kQuads * lanes; }
};

// Merges `parts` partials for each of `queries` heads. `part_at(i)` gives the first head's i-th partial, and
// `store(query, index, quad)` takes the results.
template <class PartAt, class Store>
__device__ void merge_partials(MergeTeam team, unsigned queries, unsigned parts, PartAt part_at, Store store) {
  const unsigned shift = __ffs(team.lanes) - 1;
#pragma unroll 1
  for (unsigned item = team.thread; item >> shift < queries * kQuads; item += team.threads) {
    const unsigned query = (item >> shift) / kQuads, index = (item >> shift) % kQuads, lane = item & team.lanes - 1;
    Quad total;
#pragma unroll 1
    for (unsigned first = lane; first < parts; first += kPartsTogether * team.lanes) {
      Quad quads[kPartsTogether];
#pragma unroll
      for (int i = 0; i < kPartsTogether; ++i) {
        const unsigned part = first + i * team.lanes;
        if (part < parts) quads[i] = Quad::of(part_at(part)[query], index);
      }
      total.add(quads);
    }
    if (team.lanes > 1) total.add_across(team.lanes);
    if (lane == 0) store(query, index, total);
  }
}
