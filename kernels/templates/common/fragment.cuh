// A fragment is a 16 x 8 block of fp32 sums, spread over a warp as the tensor cores leave it.
#pragma once

__device__ inline float4& operator+=(float4& sum, float4 part) {
  return sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
}

__device__ inline void add_scaled(float4& sum, float4 part, float4 scale) {
  sum = {fmaf(part.x, scale.x, sum.x), fmaf(part.y, scale.y, sum.y), fmaf(part.z, scale.z, sum.z),
         fmaf(part.w, scale.w, sum.w)};
}

// The products of a lane's two row factors and its two column factors, in the order of its values.
__device__ inline float4 outer_product(float2 rows, float2 columns) {
  return {rows.x * columns.x, rows.x * columns.y, rows.y * columns.x, rows.y * columns.y};
}

// Where a lane's four values lie after `transposed`: one column, and four rows from `first_row`.
struct TransposedLane {
  int column;
  int first_row;

  __device__ explicit TransposedLane(int lane)
      : column(lane % 4 * 2 + lane / 4 % 2), first_row(lane / 16 * 4 + lane / 8 % 2 * 8) {}
};

// Four lanes swap values until each holds four neighbouring rows of one column.
__device__ inline float4 transposed(float4 sums) {
  const auto trade = [](float& low, float& high, int distance) {
    const bool upper = threadIdx.x & distance;
    const float received = __shfl_xor_sync(~0u, upper ? low : high, distance);
    low = upper ? received : low;
    high = upper ? high : received;
  };
  trade(sums.x, sums.y, 4);
  trade(sums.z, sums.w, 4);
  trade(sums.x, sums.z, 8);
  trade(sums.y, sums.w, 8);
  return sums;
}
