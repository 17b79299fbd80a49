extern "C" __global__ void axpy(const Arguments args) {
  const int64 i = thread_index();
  if (i < args.n) args.y(i) = fmaf(args.a, args.x(i), args.y(i));
}
