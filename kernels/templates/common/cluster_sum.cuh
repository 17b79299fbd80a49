// Sums fragments across the blocks of a cluster, in rank order, so that the bits never vary (sm_90).
//
// Fragment f belongs to rank f % Size. The other ranks store their parts straight into its inbox, and the stores count
// down its barrier, so no block waits for more than it needs.
#pragma once

#include "common/barrier.cuh"
#include "common/fragment.cuh"

template <unsigned Size, unsigned Fragments>
class ClusterSum {
 public:
  // For each fragment that a block owns, the lanes of each other rank.
  using Inbox = float4[ceil_div(Fragments, Size)][Size > 1 ? Size - 1 : 1][32];

  __device__ ClusterSum(Barrier& arrived, Inbox& inbox, unsigned rank)
      : arrived_(arrived), inbox_(inbox), rank_(rank) {}

  // One thread calls this, then Barrier::publish_init.
  __device__ void init() const {
    if (Size == 1) return;
    arrived_.init(1);
    arrived_.arrive_expecting((Fragments + Size - 1 - rank_) / Size * sizeof(inbox_[0]));
  }

  // Every thread announces, once `init` is published. A warp joins before it sends.
  __device__ void announce() const {
    if (Size > 1) asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }
  __device__ void join() const {
    if (Size > 1) asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
  }

  // The sums that a warp is left with: those of its parts `offset`, `offset + Size` and so on, while there are any.
  template <unsigned Count>
  struct Share {
    static constexpr unsigned kMost = ceil_div(Count, Size);
    unsigned offset;
    float4 sums[kMost];

    __device__ unsigned part(unsigned i) const { return i * Size + offset; }
    __device__ bool has(unsigned i) const { return i < Count / Size || part(i) < Count; }
  };

  // A warp brings its parts of the fragments from `first` on.
  template <unsigned Count>
  __device__ Share<Count> sum(unsigned first, const float4 (&parts)[Count]) const {
#pragma unroll
    for (unsigned i = 0; i < Count; ++i) {
      if (!owns(first + i)) send(first + i, parts[i]);
    }

    // Selecting the owned parts, where branches would do, lets their sums and stores overlap.
    Share<Count> share{(rank_ + Size - first % Size) % Size};
#pragma unroll
    for (unsigned i = 0; i < Count; ++i) {
      if (i % Size == 0 || i % Size == share.offset) share.sums[i / Size] = parts[i];
    }
    if (Size > 1) arrived_.wait(0);
#pragma unroll
    for (unsigned i = 0; i < share.kMost; ++i) {
      if (share.has(i)) share.sums[i] = total((first + share.offset) / Size + i, share.sums[i]);
    }
    return share;
  }

 private:
  __device__ bool owns(unsigned fragment) const { return Size == 1 || fragment % Size == rank_; }

  __device__ void send(unsigned fragment, float4 part) const {
    const unsigned to = fragment % Size;
    const unsigned slot = shared_address(&inbox_[fragment / Size][rank_ - (rank_ > to)][threadIdx.x % 32]);
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];"
                 :
                 : "r"(in_block(to, slot)), "f"(part.x), "f"(part.y), "f"(part.z), "f"(part.w),
                   "r"(in_block(to, arrived_.address()))
                 : "memory");
  }

  __device__ float4 total(unsigned turn, float4 own) const {
    if (Size == 1) return own;
    float4 others[Size];
#pragma unroll
    for (unsigned i = 0; i + 1 < Size; ++i) others[i] = inbox_[turn][i][threadIdx.x % 32];
    if (Size == 2) return own += others[0];  // two addends have no order
    float4 sum = {};
#pragma unroll
    for (unsigned i = 0; i < Size; ++i) {
      if (i == rank_) sum += own;
      if (i + 1 < Size) sum += others[i];
    }
    return sum;
  }

  __device__ static unsigned in_block(unsigned rank, unsigned address) {
    unsigned remote;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
    return remote;
  }

  Barrier& arrived_;
  Inbox& inbox_;
  unsigned rank_;
};
