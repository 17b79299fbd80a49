extern "C" __global__ void reference(const Arguments args) {
  const int64 i = int64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < args.n) args.expected_y(i) = double(args.x(i)) + args.amount;
}
