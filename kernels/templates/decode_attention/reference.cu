// One block for each query head of each sequence, in fp64. Warps take the tokens in turns, and lanes the elements.
#include "inputs.cuh"

constexpr int kWarps = 16, kOwnElements = dim / 32;

struct Token {
  bool exists, is_new;
  int64 page, slot;
};

__device__ int64 slots_of(const Arguments& args) { return paged ? args.table_width * args.page_size : args.capacity; }

__device__ Token find(const Arguments& args, int64 sequence, int64 token) {
  if (token < 0 || token >= slots_of(args)) return {false};
  const bool is_new = append && token == args.lengths(sequence) - 1;
  if (!paged) return {true, is_new, sequence, token};
  const int64 page = args.block_table(sequence, token / args.page_size);
  return {page >= 0 && page < args.pages, is_new, page, token % args.page_size};
}

__device__ double warp_sum(double value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

// Joins a value from each warp, lane by lane.
template <class Join>
__device__ double over_warps(double value, Join join) {
  __shared__ double values[kWarps][32];
  __syncthreads();
  values[threadIdx.x / 32][threadIdx.x % 32] = value;
  __syncthreads();
  value = values[0][threadIdx.x % 32];
  for (int warp = 1; warp < kWarps; ++warp) value = join(value, values[warp][threadIdx.x % 32]);
  return value;
}

extern "C" __global__ void __launch_bounds__(kWarps * 32) reference(const Arguments args) {
  const int64 sequence = blockIdx.x / args.heads, head = blockIdx.x % args.heads;
  const int64 kv_head = head / (args.heads / args.kv_heads);
  const int lane = threadIdx.x % 32;

  if (const Token last = find(args, sequence, args.lengths(sequence) - 1ll);
      append && last.exists && threadIdx.x < dim) {
    args.expected_k(last.page, last.slot, kv_head, threadIdx.x) = float(args.new_k(sequence, kv_head, threadIdx.x));
    args.expected_v(last.page, last.slot, kv_head, threadIdx.x) = float(args.new_v(sequence, kv_head, threadIdx.x));
  }

  bool is_active = !head_list;
  for (int64 i = 0; head_list && i < args.selected; ++i) is_active |= args.head_list(sequence, i) == kv_head;
  const int64 length = is_active ? min(int64(args.lengths(sequence)), slots_of(args)) : 0;

  // Calls visit(score, the same with the products' magnitudes, value row).
  const auto for_own_tokens = [&](auto visit) {
    for (int64 index = threadIdx.x / 32; index < length; index += kWarps) {
      const Token token = find(args, sequence, index);
      if (!token.exists) continue;
      const auto* key = token.is_new ? &args.new_k(sequence, kv_head, 0) : &args.k(token.page, token.slot, kv_head, 0);
      const auto* value =
          token.is_new ? &args.new_v(sequence, kv_head, 0) : &args.v(token.page, token.slot, kv_head, 0);
      double score = 0, magnitude = 0;
      for (int i = lane; i < dim; i += 32) {
        const double product = double(args.scale) * float(args.q(sequence, head, i)) * float(key[i]);
        score += product;
        magnitude += fabs(product);
      }
      visit(warp_sum(score), warp_sum(magnitude), value);
    }
  };
  const auto larger = [](double a, double b) { return fmax(a, b); };
  const auto plus = [](double a, double b) { return a + b; };

  double top_score = -1e300, top_magnitude = 0;
  for_own_tokens([&](double score, double magnitude, auto) {
    top_score = fmax(top_score, score);
    top_magnitude = fmax(top_magnitude, magnitude);
  });
  top_score = over_warps(top_score, larger);
  top_magnitude = over_warps(top_magnitude, larger);

  double total = 0, sums[kOwnElements] = {}, magnitudes[kOwnElements] = {};
  for_own_tokens([&](double score, double, auto value) {
    const double weight = exp(score - top_score);
    total += weight;
    for (int i = 0; i < kOwnElements; ++i) {
      sums[i] += weight * float(value[i * 32 + lane]);
      magnitudes[i] += weight * fabs(float(value[i * 32 + lane]));
    }
  });
  total = over_warps(total, plus);

  // A weight keeps 16 bits on its way through the tensor cores, and the fp32 sums cost as much again (first term). A
  // score is off by up to 2^-20 of its products' magnitudes, which changes its weight and the total by that share.
  const double share = 0x1p-15 + 2 * 0x1p-20 * top_magnitude;
  for (int i = 0; i < kOwnElements; ++i) {
    const double sum = over_warps(sums[i], plus), magnitude = over_warps(magnitudes[i], plus);
    if (threadIdx.x >= 32) continue;
    args.expected_out(sequence, head, i * 32 + lane) =
        total == 0 ? Expected(0) : Expected(sum / total, share * magnitude / total);
  }
}
