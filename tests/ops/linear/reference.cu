#include "element.cuh"

extern "C" __global__ void reference(const Arguments args) {
  const int64 row = thread_index() / args.n, column = thread_index() % args.n;
  if (row >= args.m) return;
  const auto [value, magnitude] = element(args, row, column);
  args.expected_y(row, column) = {value, (dtype == fp8 ? 0x1p-9 : 0x1p-15) * magnitude};
}
