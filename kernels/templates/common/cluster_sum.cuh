// Sums fragments across the blocks of a cluster, in rank order, so that the bits never vary (sm_90).
//
// Fragment f belongs to rank f % size. The other ranks store their
// parts straight into its inbox, and the stores count down its barrier, so no block waits for more than it needs.
#pragma once

#include "common/barrier.cuh"
#include "common/fragment.cuh"

class ClusterSum {
 public:
  static constexpr int kMaxSize = 8;
  using Slot = float4[32];

  // `inbox` holds ceil_div(fragments, size) * (size - 1) slots.
  __device__ ClusterSum(Barrier& arrived, Slot* inbox, int rank, int size)
      : arrived_(arrived), inbox_(inbox), rank_(rank), size_(size), reciprocal_(ceil_div(1 << 16, size)) {}

  // One thread calls this, then Barrier::publish_init.
  __device__ void init(int fragments) const {
    arrived_.init(1);
    arrived_.arrive_expecting(turn(fragments + size_ - 1 - rank_) * (size_ - 1) * sizeof(Slot));
  }

  // Every thread announces, once `init` is published. A warp joins before it sends.
  __device__ static void announce() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory"); }
  __device__ static void join() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

  __device__ bool owns(int fragment) const { return owner(fragment) == rank_; }

  __device__ void send(int fragment, float4 part) const {
    const int to = owner(fragment);
    const unsigned slot = shared_address(first_part(fragment) + (rank_ - (rank_ > to)) * 32);
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
                     in_block(to, slot)),
                 "f"(part.x), "f"(part.y), "f"(part.z), "f"(part.w), "r"(in_block(to, arrived_.address()))
                 : "memory");
  }

  __device__ void wait() const { arrived_.wait(0); }

  __device__ float4 total(int fragment, float4 own) const {
    const float4* parts = first_part(fragment);
    float4 sum = {};
#pragma unroll
    for (int from = 0; from < kMaxSize; ++from) {
      if (from < size_) sum += from == rank_ ? own : parts[(from - (from > rank_)) * 32];
    }
    return sum;
  }

 private:
  // fragment / size, without a division in the kernel's tail. Exact below 4096.
  __device__ int turn(int fragment) const { return fragment * reciprocal_ >> 16; }
  __device__ int owner(int fragment) const { return fragment - turn(fragment) * size_; }
  __device__ float4* first_part(int fragment) const { return &inbox_[turn(fragment) * (size_ - 1)][threadIdx.x % 32]; }

  __device__ static unsigned in_block(int rank, unsigned address) {
    unsigned remote;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
    return remote;
  }

  Barrier& arrived_;
  Slot* inbox_;
  int rank_;
  int size_;
  int reciprocal_;
};
