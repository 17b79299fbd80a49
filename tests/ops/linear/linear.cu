#include "element.cuh"

extern "C" __global__ void linear(const Arguments args) {
  const int64 row = thread_index() / args.n, column = thread_index() % args.n;
  if (row < args.m) args.y(row, column) = Bf16(float(element(args, row, column).value));
}
