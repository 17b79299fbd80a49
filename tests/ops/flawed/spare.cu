extern "C" __global__ void spare(const Arguments args) {
  const int64 i = thread_index();
  if (i < args.n) args.y(i) = args.x(i) + args.x(i);
}
