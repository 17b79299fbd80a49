// The first launch leaves each chunk's counts in the scratch, and the second adds up those of the other chunks.
#include "counting_sort.cuh"

__device__ unsigned* counts_of_chunks(const Arguments& args) {
  return static_cast<unsigned*>(args.scratch) + blockIdx.y * gridDim.x * int64(kWindow + 1);
}

extern "C" __global__ void __launch_bounds__(threads, 1) count_chunks(const Arguments args) {
  const CountingSort sort(args);
  sort.prefetch_chunk();
  wait_and_hand_over(0);

  sort.for_each_slot<threads>(sort.chunk_start(blockIdx.x) + threadIdx.x, sort.chunk_start(blockIdx.x + 1),
                              [&](unsigned, int64 expert) { sort.count(expert, sort.counters(0)); });
  __syncthreads();
  for (int bucket = threadIdx.x; bucket < sort.buckets; bucket += threads)
    counts_of_chunks(args)[blockIdx.x * sort.buckets + bucket] = sort.counters(0)[bucket];
}

extern "C" __global__ void __launch_bounds__(threads, 1) place_chunks(const Arguments args) {
  constexpr int kChunksAtOnce = 16;
  const CountingSort sort(args);
  wait_and_hand_over(0);

  for (unsigned i = threadIdx.x; i < ceil_div(gridDim.x, kChunksAtOnce) * sort.buckets; i += threads) {
    const unsigned bucket = i % sort.buckets, first = i / sort.buckets * kChunksAtOnce;
    unsigned before = 0, after = 0;
#pragma unroll
    for (int j = 0; j < kChunksAtOnce; ++j) {
      const unsigned chunk = first + j;
      const unsigned count = chunk < gridDim.x ? counts_of_chunks(args)[chunk * sort.buckets + bucket] : 0;
      before += chunk < blockIdx.x ? count : 0;
      after += chunk > blockIdx.x ? count : 0;
    }
    atomicAdd(sort.before_chunk() + bucket, before);
    atomicAdd(sort.after_chunk() + bucket, after);
  }
  sort.count_chunk();
  sort.place_chunk();
}
