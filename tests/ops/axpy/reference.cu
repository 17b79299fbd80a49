extern "C" __global__ void reference(const Arguments args) {
  const int64 i = thread_index();
  if (i < args.n) args.expected_y(i) = double(args.a) * args.x(i) + args.y(i);
}
