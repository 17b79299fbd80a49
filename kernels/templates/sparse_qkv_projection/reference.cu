#include "expect.cuh"

// A head's list has each row with a chance of three in four, and padding in place of the others.
extern "C" __global__ void inputs(const Inputs args) {
  make_indices(args, args.heads);
  const int64 slot = thread_index();
  if (!row_lists || slot >= args.selected) return;
  for (int64 i = 0; i < args.listed_rows; ++i) {
    args.rows(slot, i) = random_below(2, slot * args.listed_rows + i, 4) ? random_permutation(3 + slot, i, args.m) : -1;
  }
}

__device__ bool is_selected(const Arguments& args, int row, int head) {
  bool found = false;
  for (int slot = 0; slot < args.selected; ++slot) {
    if (args.indices(slot) != head) continue;
    if (!row_lists) return true;
    for (int i = threadIdx.x % 32; i < args.listed_rows; i += 32) found |= args.rows(slot, i) == row;
  }
  return __any_sync(~0u, found);
}

extern "C" __global__ void reference(const Arguments args) {
  const Place place(args);
  if (place.column >= args.n) return;
  if (is_selected(args, place.row, place.column / args.dim % args.heads)) {
    expect_product(args, place, place.column, [&](int i) -> Factors {
      return {args.x(place.row, i), args.w(place.column, i)};
    });
  } else {
    args.expected_y(place.row, place.column) = 0;
  }
}
