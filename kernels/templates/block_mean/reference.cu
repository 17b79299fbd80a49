// One thread for each element of y, in fp64.
extern "C" __global__ void reference(const Arguments args) {
  const int64 blocks = args.seq / args.block, line = thread_index() / args.dim, column = thread_index() % args.dim;
  const int64 batch = line / blocks / args.heads, head = line / blocks % args.heads, block = line % blocks;
  if (batch >= args.batch) return;

  double sum = 0, magnitude = 0;
  for (int64 row = block * args.block; row < (block + 1) * args.block; ++row) {
    sum += args.x(batch, head, row, column);
    magnitude += fabsf(args.x(batch, head, row, column));
  }
  // The roundings of a sum in fp32, which mostly cancel.
  const double slack = 0x1p-24 * (2 + sqrt(double(args.block))) * magnitude;
  args.expected_y(batch, head, block, column) = {sum / args.sizes(block), slack / args.sizes(block)};
}
