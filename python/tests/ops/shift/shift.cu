extern "C" __global__ void shift(const Arguments args) {
  const int64 i = int64(blockIdx.x) * threads + threadIdx.x;
  if (i >= args.n) return;
  volatile float* held = static_cast<float*>(args.scratch) + i;
  *held = args.x(i);
  args.y(i) = *held + args.amount;
}
