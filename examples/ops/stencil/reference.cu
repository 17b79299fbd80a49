// One thread for each point, in fp64.
extern "C" __global__ void reference(const Arguments args) {
  if (thread_index() >= args.height * args.width) return;
  const int64 row = thread_index() / args.width, column = thread_index() % args.width;
  const auto x = [&](int64 i, int64 j) -> double {
    return args.x(min(max(i, 0ll), args.height - 1), min(max(j, 0ll), args.width - 1));
  };
  const double terms[] = {args.center * x(row, column), args.side * x(row - 1, column), args.side * x(row + 1, column),
                          args.side * x(row, column - 1), args.side * x(row, column + 1)};
  double sum = 0, magnitude = 0;
  for (const double term : terms) {
    sum += term;
    magnitude += fabs(term);
  }
  // In any order of summation, a term passes through at most five roundings to fp32.
  args.expected_y(row, column) = {sum, 5 * 0x1p-24 * magnitude};
}
