// One thread for each element of grad_x.
extern "C" __global__ void reference(const Arguments args) {
  const int64 line = thread_index() / args.dim, column = thread_index() % args.dim;
  const int64 batch = line / args.seq / args.heads, head = line / args.seq % args.heads, row = line % args.seq;
  if (batch >= args.batch) return;
  const double gradient = args.grad_y(batch, head, row / args.block, column);
  args.expected_grad_x(batch, head, row, column) = gradient / args.sizes(row / args.block);
}
