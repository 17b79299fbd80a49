#include "common/barrier.cuh"
#include "scale.cuh"

extern "C" __global__ void shuffle(const __grid_constant__ Arguments args) {
  __shared__ __align__(128) float x[64][32], z[64][32];
  __shared__ Barrier arrived;
  const int b = blockIdx.x, h = blockIdx.y, column = threadIdx.x;
  if (threadIdx.x == 0) {
    arrived.init(1);
    Barrier::publish_init();
    arrived.arrive_expecting((args.x_map_ok + add) * sizeof(x));
    if (args.x_map_ok) {
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0, %2, %3}], "
          "[%4];" ::"r"(shared_address(x)),
          "l"(&args.x_map), "r"(h), "r"(b), "r"(arrived.address())
          : "memory");
    }
    if (add) {
      asm volatile(
          "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, 0, %2}], [%3];" ::
              "r"(shared_address(z)),
          "l"(&args.z_map), "r"(h), "r"(arrived.address())
          : "memory");
    }
    if (reports) args.used_map(0) = args.x_map_ok + 2 * args.unused_map_ok;
  }
  __syncthreads();
  arrived.wait(0);
  for (int from = 0; from < args.rows && column < args.width; ++from) {
    const float sum = (args.x_map_ok ? x[from][column] : args.x(b, h, from, column)) + (add ? z[from][column] : 0);
    args.y(b, h, args.order(from), column) = sum * scale_at(args, from, column);
  }
}
