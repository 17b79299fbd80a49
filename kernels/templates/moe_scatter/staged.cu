// A block reads all its tokens into shared memory, and the copy engine writes each row in one piece. Since the blocks
// of a wave do so together, DRAM seldom turns between reading and writing.
#include "common/bulk_store.cuh"
#include "token.cuh"

constexpr int kLoads = 8;

extern "C" __global__ void __launch_bounds__(threads, 1) staged(const Arguments args) {
  Output* staged_rows = &dynamic_shared<Output>();
  const unsigned share = ceil_div(unsigned(args.tokens), gridDim.x), first = blockIdx.x * share;
  const unsigned count = min(share, unsigned(args.tokens) - first), topk = args.topk;
  const unsigned row_packs = unsigned(args.hidden) / Input::kCount, packs = count * row_packs;
  if (is_in_first(args.prefetch_mb, packs * sizeof(Input))) prefetch_tokens(args, first, count, threadIdx.x, threads);
  wait_and_hand_over(args.handover);
  if (threadIdx.x < count) Route::prefetch(args, first + threadIdx.x);

  for (unsigned start = threadIdx.x; start < packs; start += kLoads * threads) {
    Input loaded[kLoads];
    float divisors[kLoads];
#pragma unroll
    for (int j = 0; j < kLoads; ++j) {
      const unsigned i = min(start + j * threads, packs - 1);
      loaded[j] = Input::load<true, true>(&args.x(first + i / row_packs, i % row_packs * Input::kCount));
      divisors[j] = scales == token ? args.scale(first + i / row_packs) : 1;
    }
#pragma unroll
    for (int j = 0; j < kLoads; ++j) {
      if (start + j * threads < packs) staged_rows[start + j * threads] = converted(loaded[j], 1 / divisors[j]);
    }
  }
  publish_shared_writes();
  __syncthreads();

  for (uint64 slot = threadIdx.x; slot < uint64(count) * topk; slot += threads) {
    const Route route(args, first + slot / topk, slot % topk);
    if (route.row < 0) continue;
    store_bytes(&args.y(route.row, 0), staged_rows + slot / topk * row_packs, row_packs * sizeof(Output),
                args.write_once ? Eviction::kFirst : Eviction::kNormal);
  }
  commit_stores();
  wait_for_store_reads();
}
