// Sums fragments across neighbouring blocks of a cluster, in rank order, so that the bits never vary (sm_90).
//
// A unit is `Width` fragments that must end up in one warp, and unit u belongs to rank u % Size. The other ranks store
// their parts straight into its inbox, and the stores count down its barrier, so no block waits for more than it needs.
#pragma once

#include "common/barrier.cuh"
#include "common/cluster.cuh"
#include "common/fragment.cuh"

template <unsigned Size, unsigned Units, unsigned Width>
class ClusterSum {
 public:
  // For each fragment that a block owns, the lanes of each other rank.
  using Inbox = float4[ceil_div(Units, Size) * Width][Size > 1 ? Size - 1 : 1][32];

  // Ranks count from `first_block` of the cluster.
  __device__ ClusterSum(Barrier& arrived, Inbox& inbox, unsigned rank, unsigned first_block = 0)
      : arrived_(arrived), inbox_(inbox), rank_(rank), first_block_(first_block) {}

  // One thread calls this, then Barrier::publish_init.
  __device__ void init() const {
    if (Size == 1) return;
    arrived_.init(1);
    arrived_.arrive_expecting((Units + Size - 1 - rank_) / Size * Width * sizeof(inbox_[0]));
  }

  // Of a warp's `Count` units from `first` on, it is left with `offset`, `offset + Size` and so on.
  template <unsigned Count>
  struct Share {
    static constexpr unsigned kMost = ceil_div(Count, Size);
    unsigned first, offset;

    __device__ unsigned unit(unsigned i) const { return i * Size + offset; }
    __device__ bool has(unsigned i) const { return i < Count / Size || unit(i) < Count; }
  };

  template <unsigned Count>
  __device__ Share<Count> share(unsigned first) const {
    return {first, (rank_ + Size - first % Size) % Size};
  }

  // Afterwards sums[i] is the total of share.unit(i), where the share has one.
  template <unsigned Count>
  __device__ void sum(Share<Count> share, float4 (&sums)[Count][Width]) const {
    if (Size == 1) return;
#pragma unroll
    for (unsigned i = 0; i < Count; ++i) {
      if (i % Size != share.offset) send(share.first + i, sums[i]);
    }

    // Selecting the owned parts, where branches would do, lets their sums and stores overlap.
#pragma unroll
    for (unsigned i = 0; i < Count * Width; ++i) {
      const unsigned unit = i / Width;
      if (unit % Size == 0 || unit % Size == share.offset) sums[unit / Size][i % Width] = sums[unit][i % Width];
    }
    arrived_.wait(0);
#pragma unroll
    for (unsigned i = 0; i < share.kMost; ++i) {
      if (!share.has(i)) continue;
      const unsigned turn = (share.first + share.offset) / Size + i;
#pragma unroll
      for (unsigned j = 0; j < Width; ++j) sums[i][j] = total(turn * Width + j, sums[i][j]);
    }
  }

 private:
  __device__ void send(unsigned unit, const float4 (&parts)[Width]) const {
    const unsigned to = unit % Size;
    const unsigned slot = shared_address(&inbox_[unit / Size * Width][rank_ - (rank_ > to)][threadIdx.x % 32]);
#pragma unroll
    for (unsigned j = 0; j < Width; ++j) {
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];"
                   :
                   : "r"(in_block(first_block_ + to, slot) + j * unsigned(sizeof(inbox_[0]))), "f"(parts[j].x),
                     "f"(parts[j].y), "f"(parts[j].z), "f"(parts[j].w),
                     "r"(in_block(first_block_ + to, arrived_.address()))
                   : "memory");
    }
  }

  __device__ float4 total(unsigned fragment, float4 own) const {
    float4 others[Size];
#pragma unroll
    for (unsigned i = 0; i + 1 < Size; ++i) others[i] = inbox_[fragment][i][threadIdx.x % 32];
    if (Size == 2) return own += others[0];  // two addends have no order
    float4 sum = {};
#pragma unroll
    for (unsigned i = 0; i < Size; ++i) {
      if (i == rank_) sum += own;
      if (i + 1 < Size) sum += others[i];
    }
    return sum;
  }

  Barrier& arrived_;
  Inbox& inbox_;
  unsigned rank_, first_block_;
};
