extern "C" __global__ void reference(const Arguments args) {
  const int64 i = thread_index();
  if (i < args.n) args.expected_y(i) = 2.0 * args.x(i);
}
