// One warp for each row, in fp64. As in an unfused model, the norm sees the sum after its rounding to the dtype.
extern "C" __global__ void reference(const Arguments args) {
  const int64 row = blockIdx.x;
  const auto rounded_sum = [&](int64 i) { return double(Element<dtype>(args.x(row, i) + args.residual(row, i))); };

  double squares = 0;
  for (int64 i = threadIdx.x; i < args.n; i += 32) squares += rounded_sum(i) * rounded_sum(i);
  for (int distance = 16; distance > 0; distance /= 2) squares += __shfl_xor_sync(~0u, squares, distance);
  const double scale = 1 / sqrt(squares / args.n + args.epsilon);

  // A few roundings to fp32, and those of a sum of n terms, which mostly cancel.
  const double relative_slack = 0x1p-24 * (8 + sqrt(double(args.n)));
  for (int64 i = threadIdx.x; i < args.n; i += 32) {
    const double y = rounded_sum(i) * scale * args.weight(i);
    args.expected_residual(row, i) = double(args.x(row, i)) + args.residual(row, i);
    args.expected_y(row, i) = {y, relative_slack * fabs(y)};
  }
}
