// Threads that share one row of work: part of a warp, a warp, a block, or from sm_90 a cluster.
//
// Launch blocks of (threads, teams), with a power of two or whole warps as threads. Only teams of at most a warp can
// share a block, and they must fill its warps. Every thread of the block or cluster takes part in every call.
#pragma once

#include "common/barrier.cuh"
#include "common/cluster.cuh"

// In place of a number of threads, these leave the size to the launch, so that one cubin suits every length of row.
// Such a team needs dynamic shared memory: 16 bytes, and 32 for each of its warps.
constexpr int kAnyBlock = 0, kAnyCluster = -1;

template <int Threads>
class Team {
 public:
  __device__ Team() {
#if __CUDA_ARCH__ >= 900
    if (blocks() == 1) return;
    if (threadIdx.x == 0) {
      for (Barrier& arrived : mail().arrived) arrived.init(1);
      Barrier::publish_init();
    }
    announce_to_cluster();
    join_cluster();
    __syncthreads();
#endif
  }

  // Calls `action` with the simplest kind of team that fits the launch, which must have at least 8 threads. Deciding
  // once keeps the branches out of a long series of sums. A kAnyCluster team sums only through this.
  __device__ void as_launched(auto action) {
    const auto with = [&](auto team) { action(team); };
    if constexpr (Threads != kAnyCluster) {
      action(*this);
    } else if (blocks() > 1) {
      action(*this);
    } else if (threads() > 32) {
      with(Team<kAnyBlock>());
    } else {
      threads() == 32 ? with(Team<32>()) : threads() == 16 ? with(Team<16>()) : with(Team<8>());
    }
  }

  __device__ static int size() { return threads() * blocks(); }
  __device__ static unsigned index() { return cluster().index * blockDim.y + threadIdx.y; }
  __device__ static int rank() { return cluster().rank * threads() + threadIdx.x; }

  __device__ unsigned maximum(unsigned value) {
    unsigned values[] = {value};
    reduce<Maximum>(values);
    return values[0];
  }

  // Replaces each of up to four values by its sum over the team.
  template <int Count>
  __device__ void sum(unsigned (&values)[Count]) {
    reduce<Sum>(values);
  }

  // Replaces each of up to four values by its sum over the lower ranks.
  template <int Count>
  __device__ void scan(unsigned (&values)[Count], unsigned (&totals)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      unsigned running = values[i];
#pragma unroll
      for (int distance = 1; distance < kLanes; distance *= 2) {
        const unsigned lower = __shfl_up_sync(~0u, running, distance);
        if (lane() >= distance) running += lower;
      }
      totals[i] = __shfl_sync(~0u, running, kLanes - 1, kLanes);
      values[i] = running - values[i];
    }
    if (!kHasWarps) return;
    const Letter* letters = exchange(totals);
    unsigned earlier[Count];
    over_warps<Sum>(letters, warp_, earlier);
    over_warps<Sum>(letters, size() / 32, totals);
#pragma unroll
    for (int i = 0; i < Count; ++i) values[i] += earlier[i];
  }

 private:
  static constexpr bool kHasWarps = Threads <= 0 || Threads > 32;
  static constexpr int kLanes = kHasWarps ? 32 : Threads;

  struct Sum {
    __device__ static unsigned of(unsigned a, unsigned b) { return a + b; }
    __device__ static unsigned of_warp(unsigned value) { return __reduce_add_sync(~0u, value); }
  };
  struct Maximum {
    __device__ static unsigned of(unsigned a, unsigned b) { return max(a, b); }
    __device__ static unsigned of_warp(unsigned value) { return __reduce_max_sync(~0u, value); }
  };

  // Rounds take two boxes of letters in turn: no warp can be two rounds ahead of another.
  using Letter = Vector<unsigned, 4>;
  struct Mail {
    Barrier arrived[2];
    Letter boxes[2 * (Threads > 0 ? ceil_div(Threads, 32) : 256)];
  };

  __device__ static Mail& mail() {
    if constexpr (Threads <= 0) {
      return dynamic_shared<Mail>();
    } else {
      __shared__ Mail fixed;
      return fixed;
    }
  }

  __device__ static int threads() { return Threads > 0 ? Threads : blockDim.x; }
  __device__ static unsigned lane() { return threadIdx.x % 32; }
  __device__ static unsigned blocks() { return cluster().blocks; }

  struct Place {
    unsigned index, rank, blocks;
  };
  __device__ static Place cluster() {
    Place place = {blockIdx.x, 0, 1};
#if __CUDA_ARCH__ >= 900
    if (Threads == kAnyCluster) {
      asm("mov.u32 %0, %%clusterid.x; mov.u32 %1, %%cluster_ctarank; mov.u32 %2, %%cluster_nctarank;"
          : "=r"(place.index), "=r"(place.rank), "=r"(place.blocks));
    }
#endif
    return place;
  }

  template <class Operation, int Count>
  __device__ void reduce(unsigned (&values)[Count]) {
#pragma unroll
    for (unsigned& value : values) {
      if (kLanes == 32) value = Operation::of_warp(value);
#pragma unroll
      for (int distance = kLanes % 32 / 2; distance > 0; distance /= 2)
        value = Operation::of(value, __shfl_xor_sync(~0u, value, distance));
    }
    if (kHasWarps) over_warps<Operation>(exchange(values), size() / 32, values);
  }

  template <class Operation, int Count>
  __device__ static void over_warps(const Letter* letters, int warps, unsigned (&values)[Count]) {
    Letter own = {};
    if (lane() < warps) own = letters[lane()];
#pragma unroll 1
    for (int first = 32; Threads == kAnyCluster && first < warps; first += 32) {
#pragma unroll
      for (int i = 0; i < Count; ++i)
        own.element[i] = Operation::of(own.element[i], first + lane() < warps ? letters[first + lane()].element[i] : 0);
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) values[i] = Operation::of_warp(own.element[i]);
  }

  // Shows each warp's values to all the others.
  template <int Count>
  __device__ const Letter* exchange(const unsigned (&values)[Count]) {
    static_assert(Count <= 4);
    Letter letter = {};
#pragma unroll
    for (int i = 0; i < Count; ++i) letter.element[i] = values[i];
    const unsigned round = round_++, warps = size() / 32;
    Letter* box = mail().boxes + round % 2 * warps;
    if (Threads != kAnyCluster) {
      if (lane() == 0) box[warp_] = letter;
      __syncthreads();
      return box;
    }
#if __CUDA_ARCH__ >= 900
    Barrier& arrived = mail().arrived[round % 2];
    if (threadIdx.x == 0) arrived.arrive_expecting(warps * sizeof(Letter));
    if (lane() < blocks()) send(lane(), letter, box[warp_], arrived);
    arrived.wait(round / 2 % 2);
#endif
    return box;
  }

  __device__ static void send(unsigned block, Letter letter, Letter& to, Barrier& arrived) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
                 :
                 : "r"(in_block(block, shared_address(&to))), "r"(letter.element[0]), "r"(letter.element[1]),
                   "r"(letter.element[2]), "r"(letter.element[3]), "r"(in_block(block, arrived.address()))
                 : "memory");
  }

  const unsigned warp_ = unsigned(rank()) / 32;
  unsigned round_ = 0;
};
