// Every block counts all slots for itself, which for a few thousand costs less than a second launch.
#include "counting_sort.cuh"

extern "C" __global__ void __launch_bounds__(threads, 1) one_step(const Arguments args) {
  const CountingSort sort(args);
  sort.prefetch_chunk();
  wait_and_hand_over(0);

  const unsigned start = sort.chunk_start(blockIdx.x), end = sort.chunk_start(blockIdx.x + 1);
  if (gridDim.x > 1) {
    sort.for_each_slot<threads>(threadIdx.x, sort.slots, [&](unsigned slot, int64 expert) {
      if (slot < start || slot >= end) sort.count(expert, slot < start ? sort.before_chunk() : sort.after_chunk());
    });
  }
  sort.count_chunk();
  sort.place_chunk();
}
