#include "expect.cuh"

extern "C" __global__ void inputs(const Inputs args) { make_indices(args, args.heads); }

extern "C" __global__ void reference(const Arguments args) {
  const Place place(args);
  if (place.column >= args.n) return;
  const int dim = args.dim;
  expect_product(args, place, place.column, [&](int i) -> Factors {
    const int head = args.indices(i / dim);
    if (head < 0 || head >= args.heads) return {};
    return {args.x(place.row, head * dim + i % dim), args.w(place.column, head * dim + i % dim)};
  });
}
