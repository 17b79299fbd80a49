#include "common/random.cuh"
#include "scale.cuh"

extern "C" __global__ void inputs(const Inputs args) {
  if (threadIdx.x < args.rows) args.order(threadIdx.x) = random_permutation(1, threadIdx.x, args.rows);
}

// It expects every row of y, which the kernel writes only if `order` is a permutation.
extern "C" __global__ void reference(const Arguments args) {
  const int b = blockIdx.x, h = blockIdx.y, column = threadIdx.x;
  if (column >= args.width) return;
  int from = 0;
  while (from + 1 < args.rows && args.order(from) != blockIdx.z) ++from;
  const double sum = double(args.x(b, h, from, column)) + (add ? args.z(h, from, column) : 0);
  args.expected_y(b, h, blockIdx.z, column) = sum * scale_at(args, from, column);

  const bool has_one_row = args.batch * args.heads * args.rows == 1;
  if (reports) args.expected_used_map(0) = uint64(args.x.data) % 16 == 0 && (has_one_row || args.x.stride[2] % 4 == 0);
}
