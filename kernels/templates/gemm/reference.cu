// One warp for each element of y, in fp64.
extern "C" __global__ void reference(const Arguments args) {
  const int64 element = thread_index() / 32;
  if (element >= args.m * args.n) return;
  const int64 row = element % args.m, column = element / args.m;

  double sum = 0, magnitude = 0;
  for (int64 i = threadIdx.x % 32; i < args.k; i += 32) {
    const float weight = w_layout == kn ? args.w(i, column) : args.w(column, i);
    const double product = double(float(args.x(row, i))) * weight;
    sum += product;
    magnitude += fabs(product);
  }
  for (int distance = 16; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(~0u, sum, distance);
    magnitude += __shfl_xor_sync(~0u, magnitude, distance);
  }

  // Tensor cores cut each addend to the precision of the running sum: 14 bits in FP8, where that sum restarts every
  // 128 of K, and 26 otherwise. The cuts mostly cancel (first term), unless the products share a sign (second term).
  const double slack =
      dtype == fp8 ? 0x1p-11 * magnitude + 0x1p-9 * fabs(sum) : 0x1p-16 * magnitude + 0x1p-26 * args.k * fabs(sum);
  const double scale = dtype == fp8 ? double(args.x_scale(0)) * args.w_scale(0) : 1;
  const double offset = bias ? float(args.bias(column)) : 0;
  if (threadIdx.x % 32 == 0) args.expected_y(row, column) = {sum * scale + offset, slack * fabs(scale)};
}
