// A stable counting sort. Each block places one chunk of the slots, and each of its warps one part of that chunk.
// Shared memory has counters for a window of 1,024 experts; further windows are further rows of the grid.
#pragma once

#include "common/bits.cuh"
#include "common/early_start.cuh"
#include "common/team.cuh"

constexpr int kWarps = threads / 32;
constexpr int kWindow = 1024;
constexpr int kNoBucket = 2047;

class CountingSort {
 public:
  __device__ explicit CountingSort(const Arguments& args)
      : slots(args.tokens * args.topk),
        buckets(min(int(args.experts) - int(blockIdx.y * kWindow), kWindow) + 1),
        args_(args),
        part_(ceil_div(slots, gridDim.x * threads) * 32) {
    for (int i = threadIdx.x; i < (kWarps + 2) * buckets; i += threads) counters(0)[i] = 0;
    __syncthreads();
  }

  const unsigned slots;
  const int buckets;  // bucket 0 stands for all experts before the window

  __device__ unsigned chunk_start(unsigned block) const { return min(block * kWarps * part_, slots); }
  __device__ unsigned* counters(int warp) const { return &dynamic_shared<unsigned>() + warp * buckets; }
  __device__ unsigned* before_chunk() const { return counters(kWarps); }
  __device__ unsigned* after_chunk() const { return counters(kWarps + 1); }

  __device__ void prefetch_chunk() const {
    for (unsigned slot = part_start() + threadIdx.x % 32; slot < part_end(); slot += 32)
      prefetch_to_l2(&at(args_.expert_ids, slot));
  }

  // Calls `action(slot, expert)` for the slots from `first` up to `end`, `Step` apart. A warp stays together, so lanes
  // past the end get expert -1.
  template <int Step>
  __device__ void for_each_slot(unsigned first, unsigned end, auto action) const {
    for (unsigned warp_first = first - threadIdx.x % 32; warp_first < end; warp_first += loads * Step) {
      Element<ids> experts[loads];
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        const unsigned slot = warp_first + i * Step + threadIdx.x % 32;
        experts[i] = slot < end ? at(args_.expert_ids, slot) : -1;
      }
#pragma unroll
      for (int i = 0; i < loads; ++i) {
        if (warp_first + i * Step < end) action(warp_first + i * Step + threadIdx.x % 32, experts[i]);
      }
    }
  }

  __device__ int bucket_of(int64 expert) const {
    const int first = blockIdx.y * kWindow;
    return uint64(expert) < first + buckets - 1 ? max(int(expert) - first + 1, 0) : kNoBucket;
  }

  __device__ void count(int64 expert, unsigned* counts) const {
    if (bucket_of(expert) != kNoBucket) atomicAdd(counts + bucket_of(expert), 1);
  }

  __device__ void count_chunk() const {
    for_each_in_part([&](unsigned, int64 expert) { count(expert, counters(threadIdx.x / 32)); });
  }

  // Once all counters are filled.
  __device__ void place_chunk() const {
    __syncthreads();
    turn_counts_into_rows();
    __syncthreads();
    unsigned* next_rows = counters(threadIdx.x / 32);
    for_each_in_part([&](unsigned slot, int64 expert) {
      const int bucket = bucket_of(expert);
      const bool is_ours = bucket != 0 && bucket != kNoBucket;
      const unsigned peers = lanes_with_same<11>(bucket), earlier = peers & low_bits(threadIdx.x % 32);
      const unsigned row = is_ours ? next_rows[bucket] : 0;
      __syncwarp();
      if (is_ours && earlier == 0) next_rows[bucket] = row + __popc(peers);
      __syncwarp();
      if (is_ours) at(args_.src2dst, slot) = row + __popc(earlier);
      if (blockIdx.y == 0 && slot < part_end() && (expert < 0 || expert >= args_.experts)) at(args_.src2dst, slot) = -1;
    });
  }

 private:
  template <class U>
  __device__ U& at(const Tensor<U, 2>& tensor, unsigned slot) const {
    const unsigned topk = args_.topk;
    return tensor.stride[0] == topk ? tensor.data[slot] : tensor(slot / topk, slot % topk);
  }

  __device__ unsigned part_start() const { return (blockIdx.x * kWarps + threadIdx.x / 32) * part_; }
  __device__ unsigned part_end() const { return min(part_start() + part_, slots); }
  __device__ void for_each_in_part(auto action) const {
    for_each_slot<32>(part_start() + threadIdx.x % 32, part_end(), action);
  }

  __device__ void turn_counts_into_rows() const {
    Team<threads> team;
    unsigned start = before_chunk()[0] + after_chunk()[0];
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) start += counters(warp)[0];
    int* offsets = &args_.offsets(blockIdx.y * kWindow);
    if (blockIdx.x == 0 && blockIdx.y == 0 && threadIdx.x == 0) offsets[0] = 0;

    for (int bucket = threadIdx.x + 1; bucket - threadIdx.x < buckets; bucket += threads) {
      unsigned lower[kWarps], size = 0;
      if (bucket < buckets) {
        size = before_chunk()[bucket];
#pragma unroll
        for (int warp = 0; warp < kWarps; ++warp) size = (lower[warp] = size) + counters(warp)[bucket];
        size += after_chunk()[bucket];
      }
      unsigned before[] = {size}, total[1];
      team.scan(before, total);
      if (bucket < buckets) {
#pragma unroll
        for (int warp = 0; warp < kWarps; ++warp) counters(warp)[bucket] = start + before[0] + lower[warp];
        if (blockIdx.x == 0) offsets[bucket] = start + before[0] + size;
      }
      start += total[0];
    }
  }

  const Arguments& args_;
  const unsigned part_;
};
