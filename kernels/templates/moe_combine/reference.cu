#include "common/routing_inputs.cuh"

extern "C" __global__ void inputs(Inputs args) { fill_routes(args); }

// One thread for each element of y, in fp64.
extern "C" __global__ void reference(const Arguments args) {
  const int64 token = thread_index() / args.hidden, column = thread_index() % args.hidden;
  if (token >= args.tokens) return;
  double sum = 0, magnitude = 0;
  for (int64 slot = 0; slot < args.topk; ++slot) {
    const int64 expert = args.expert_ids(token, slot), row = args.src2dst(token, slot);
    if (expert < args.first || expert > args.last || row < 0 || row >= args.rows) continue;
    const double product = double(args.weights(token, slot)) * args.x(row, column);
    sum += product;
    magnitude += fabs(product);
  }
  args.expected_y(token, column) = {sum, 0x1p-24 * args.topk * magnitude};  // one rounding to fp32 for each term
}
