extern "C" __global__ void reference(const Arguments args) {
  double sum = 0;
  for (int64 column = 0; column < args.used; ++column) sum += args.x(blockIdx.x, column);
  args.expected_y(blockIdx.x) = sum;
}
