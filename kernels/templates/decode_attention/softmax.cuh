// One warp's running attention for the query heads of a column.
//
// Tokens and elements go on the tensor core's 16-row side, and query heads on its 8-column side:
//
//   scores[token, head] = keys[token, element] * queries[head, element]^T
//   sums[element, head] += values[token, element]^T * weights[token, head]
//
// So a lane deals with the same two heads throughout.
#pragma once

#include "common/mma.cuh"
#include "common/split_operand.cuh"
#include "partial.cuh"
#include "tile_stream.cuh"

class RunningSoftmax {
 public:
  // Heads from `queries` on are padding.
  __device__ RunningSoftmax(const Arguments& args, int sequence, int first_head, int queries)
      : scale_(args.scale * 1.44269504f) {
#pragma unroll
    for (int t = 0; t < query_tiles; ++t) {
      const int query = t * 8 + lane() / 4;
      if (query >= queries) continue;
      const Value* row = &args.q(sequence, first_head + query, lane() % 4 * 2);
#pragma unroll
      for (int i = 0; i < kSlices; ++i) {
        heads_[t].query[i] = {Values<2>::at(row[i * 16]).pair(0), Values<2>::at(row[i * 16 + 8]).pair(0)};
      }
    }
  }

  // `tokens` has a bit for each row of the tile that counts.
  __device__ void add(Tile& tile, unsigned tokens) {
    float4 scores[query_tiles][2] = {};  // two chains of multiplications
#pragma unroll
    for (int i = 0; i < kSlices; ++i) {
      const uint4 keys = load_matrices<false>(tile.chunk(lane() / 8 % 2, lane() % 8, i / 4, i % 4 * 2 + lane() / 16));
#pragma unroll
      for (int t = 0; t < query_tiles; ++t) multiply_add<dtype>(scores[t][i % 2], keys, heads_[t].query[i]);
    }

    SplitOperand<dtype> weights[query_tiles];
    float2 fades[query_tiles];
#pragma unroll
    for (int t = 0; t < query_tiles; ++t) {
      float4 tile_weights = scores[t][0] += scores[t][1];
      fades[t] = {weigh(tile_weights.x, tile_weights.z, tokens, heads_[t].even),
                  weigh(tile_weights.y, tile_weights.w, tokens, heads_[t].odd)};
      weights[t] = SplitOperand<dtype>(tile_weights);
    }

#pragma unroll
    for (int line = 0; line < dim / 64; ++line) {
      uint4 values[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        values[i] = load_matrices<true>(tile.chunk(2 + lane() / 16, lane() % 8, line, 2 * i + lane() / 8 % 2));
      }
#pragma unroll
      for (int t = 0; t < query_tiles; ++t) accumulate(&heads_[t].sums[line * 4], fades[t], values, weights[t]);
    }
  }

  __device__ void store(Partial* partials) const {
#pragma unroll
    for (int t = 0; t < query_tiles; ++t) {
      Partial &even = partials[t * 8 + lane() % 4 * 2], &odd = (&even)[1];
#pragma unroll
      for (int i = 0; i < kSlices; ++i) {
        const int element = i * 16 + lane() / 4;
        const float4 sums = heads_[t].sums[i];
        even.sums[element] = sums.x, even.sums[element + 8] = sums.z;
        odd.sums[element] = sums.y, odd.sums[element + 8] = sums.w;
      }
      heads_[t].even.store_in(even);
      heads_[t].odd.store_in(odd);
    }
  }

 private:
  static constexpr int kSlices = dim / 16;
  // Keeps the weights of a long tail out of fp16's subnormal range. It cancels in the division by their sum.
  static constexpr float kGreatestWeight = dtype == fp16 ? 0x1p14f : 1;

  struct Norm {
    float greatest = kNoScore;
    float weight = 0;  // of this lane's tokens only

    __device__ void store_in(Partial& partial) const {
      float total = weight;
#pragma unroll
      for (int distance = 4; distance < 32; distance *= 2) total += __shfl_xor_sync(~0u, total, distance);
      if (lane() < 4) partial.greatest = greatest, partial.weight = total;
    }
  };

  struct EightHeads {
    uint2 query[kSlices] = {};
    float4 sums[kSlices] = {};
    Norm even, odd;
  };

  __device__ static unsigned lane() { return threadIdx.x % 32; }

  // Turns this lane's two scores for a head into weights, and returns the factor for the head's earlier sums.
  __device__ float weigh(float& upper, float& lower, unsigned tokens, Norm& norm) const {
    const float minus_infinity = __uint_as_float(0xff800000);
    upper = tokens >> lane() / 4 & 1 ? upper * scale_ : minus_infinity;
    lower = tokens >> lane() / 4 & 0x100 ? lower * scale_ : minus_infinity;
    float greatest = fmaxf(fmaxf(upper, lower), norm.greatest);
#pragma unroll
    for (int distance = 4; distance < 32; distance *= 2) {
      greatest = fmaxf(greatest, __shfl_xor_sync(~0u, greatest, distance));
    }
    const float fade = fast_exp2(norm.greatest - greatest);
    upper = fast_exp2(upper - greatest) * kGreatestWeight;
    lower = fast_exp2(lower - greatest) * kGreatestWeight;
    norm = {greatest, fmaf(norm.weight, fade, upper + lower)};
    return fade;
  }

  // Tensor cores truncate, which would bias a long running sum. So each tile has a sum of its own.
  __device__ static void accumulate(float4* sums, float2 fade, const uint4 (&values)[4], SplitOperand<dtype> weights) {
    float4 products[4] = {};
#pragma unroll
    for (int i = 0; i < 8; ++i) multiply_add<dtype>(products[i % 4], values[i % 4], i < 4 ? weights.low : weights.high);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i] = {fmaf(sums[i].x, fade.x, products[i].x), fmaf(sums[i].y, fade.y, products[i].y),
                 fmaf(sums[i].z, fade.x, products[i].z), fmaf(sums[i].w, fade.y, products[i].w)};
    }
  }

  float scale_;
  EightHeads heads_[query_tiles];
};
