#include "common/random.cuh"

// Leaves every other row normal. The others get masked scores, heavy ties, special values, or one value throughout.
extern "C" __global__ void inputs(Inputs args) {
  if (thread_index() >= args.rows * args.n) return;
  const int64 row = thread_index() / args.n;
  auto& score = args.scores(row, thread_index() % args.n);
  const float infinity = __uint_as_float(0x7f800000), draw = random_uniform(1, thread_index());
  const float specials[] = {0.f, -0.f, infinity, -infinity, __uint_as_float(0x7fc00000), 0x1p-24f, -0x1p-130f};
  if (row % 8 == 1 && draw < random_uniform(2, row)) score = -infinity;
  if (row % 8 == 3) score = rintf(score);
  if (row % 8 == 5 && draw < random_uniform(2, row)) score = specials[random_below(3, thread_index(), 7)];
  if (row % 8 == 7) score = specials[row / 8 % 7];
}

// One warp for each row. It ranks scores in a random order, skipping those whose outcome follows from earlier ones.
extern "C" __global__ void reference(const Arguments args) {
  const auto precedes = [&](int64 i, int64 j) -> bool {
    const float a = args.scores(blockIdx.x, i), b = args.scores(blockIdx.x, j);
    if (isnan(a) != isnan(b)) return isnan(a);
    return a == b || isnan(a) ? i < j : a > b;
  };
  int64 last_in = -1, first_out = -1;
  for (int64 turn = 0; turn < args.n; ++turn) {
    const int64 i = turn * 2654435761 % args.n;  // a prime above any n
    if ((last_in >= 0 && precedes(i, last_in)) || (first_out >= 0 && precedes(first_out, i))) continue;
    unsigned rank = 0;
    for (int64 j = threadIdx.x; j < args.n; j += 32) rank += precedes(j, i);
    (__reduce_add_sync(~0u, rank) < args.k ? last_in : first_out) = i;
  }
  for (int64 i = threadIdx.x; i < args.n; i += 32)
    args.expected_mask(blockIdx.x, i) = last_in >= 0 && !precedes(last_in, i);
}
