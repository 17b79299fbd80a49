#include "common/routing_inputs.cuh"

extern "C" __global__ void inputs(Inputs args) { fill_routes(args); }

// One block for each slot.
extern "C" __global__ void reference(const Arguments args) {
  const int64 t = blockIdx.x / args.topk, slot = blockIdx.x % args.topk;
  const int64 id = args.expert_ids(t, slot), row = args.src2dst(t, slot);
  if (id < args.first || id > args.last || row < 0 || row >= args.rows) return;
  const float reciprocal = scales == none ? 1 : 1 / args.scale(scales == token ? t : id - args.first);
  for (int64 i = threadIdx.x; i < args.hidden; i += blockDim.x)
    args.expected_y(row, i) = float(Element<out>(args.x(t, i) * reciprocal));
}
