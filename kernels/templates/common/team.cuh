// Threads that share one row of work: part of a warp, a warp, a block, or from sm_90 a cluster of `Blocks` blocks.
//
// Launch blocks of (Threads, teams). Only teams of at most a warp can share a block, and they must fill its warps.
// Every thread of the block or cluster takes part in every call.
#pragma once

#include "common/barrier.cuh"

template <int Threads, int Blocks = 1>
class Team {
 public:
  static constexpr int kSize = Threads * Blocks;
  static_assert(Threads % 32 == 0 || (32 % Threads == 0 && Blocks == 1));

  __device__ Team() {
    if constexpr (Blocks > 1) {
      if (threadIdx.x == 0) {
        for (Barrier& arrived : mail().arrived) arrived.init(1);
        Barrier::publish_init();
      }
      asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::: "memory");
      __syncthreads();
    }
  }

  __device__ static unsigned index() { return blockIdx.x / Blocks * blockDim.y + threadIdx.y; }
  __device__ static int rank() { return blockIdx.x % Blocks * Threads + threadIdx.x; }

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
        const unsigned lower = __shfl_up_sync(~0u, running, distance, kLanes);
        if (lane() >= distance) running += lower;
      }
      totals[i] = __shfl_sync(~0u, running, kLanes - 1, kLanes);
      values[i] = running - values[i];
    }
    if constexpr (kWarps > 1) {
      const Letter* letters = exchange(totals);
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        values[i] += over_warps<Sum>(letters, i, rank() / 32);
        totals[i] = over_warps<Sum>(letters, i, kWarps);
      }
    }
  }

 private:
  static constexpr int kLanes = Threads < 32 ? Threads : 32;
  static constexpr int kWarps = ceil_div(kSize, 32);

  struct Sum {
    __device__ static unsigned of(unsigned a, unsigned b) { return a + b; }
    __device__ static unsigned of_warp(unsigned value) { return __reduce_add_sync(~0u, value); }
  };
  struct Maximum {
    __device__ static unsigned of(unsigned a, unsigned b) { return max(a, b); }
    __device__ static unsigned of_warp(unsigned value) { return __reduce_max_sync(~0u, value); }
  };

  // Rounds take the two boxes in turn: no warp can be two rounds ahead of another.
  using Letter = Vector<unsigned, 4>;
  struct Mail {
    Letter boxes[2][kWarps];
    Barrier arrived[2];
  };

  __device__ static Mail& mail() {
    __shared__ Mail shared;
    return shared;
  }
  __device__ static int lane() { return threadIdx.x % kLanes; }

  template <class Operation, int Count>
  __device__ void reduce(unsigned (&values)[Count]) {
#pragma unroll
    for (unsigned& value : values) {
      if (kLanes == 32) value = Operation::of_warp(value);
#pragma unroll
      for (int distance = kLanes % 32 / 2; distance > 0; distance /= 2)
        value = Operation::of(value, __shfl_xor_sync(~0u, value, distance));
    }
    if constexpr (kWarps > 1) {
      const Letter* letters = exchange(values);
#pragma unroll
      for (int i = 0; i < Count; ++i) values[i] = over_warps<Operation>(letters, i, kWarps);
    }
  }

  template <class Operation>
  __device__ static unsigned over_warps(const Letter* letters, int i, int warps) {
    constexpr bool kFew = kWarps <= 4;  // then each lane reads them all
    unsigned value = 0;
#pragma unroll
    for (int first = 0; first < kWarps; first += kFew ? 1 : 32) {
      const int warp = kFew ? first : first + lane();
      const Letter letter = letters[min(warp, kWarps - 1)];
      value = Operation::of(value, warp < warps ? letter.element[i] : 0);
    }
    return kFew ? value : Operation::of_warp(value);
  }

  // Shows each warp's values to all the others.
  template <int Count>
  __device__ const Letter* exchange(const unsigned (&values)[Count]) {
    static_assert(Count <= 4);
    Letter letter = {};
#pragma unroll
    for (int i = 0; i < Count; ++i) letter.element[i] = values[i];
    Letter* box = mail().boxes[round_ % 2];
    if constexpr (Blocks == 1) {
      if (lane() == 0) box[rank() / 32] = letter;
      __syncthreads();
    } else {
      Barrier& arrived = mail().arrived[round_ % 2];
      if (threadIdx.x == 0) arrived.arrive_expecting(kWarps * sizeof(Letter));
      if (lane() < Blocks) send(lane(), letter, box[rank() / 32], arrived);
      arrived.wait(round_ / 2 % 2);
    }
    ++round_;
    return box;
  }

  __device__ static void send(unsigned block, Letter letter, Letter& to, Barrier& arrived) {
    asm volatile(
        "{ .reg .b32 to, arrived; mapa.shared::cluster.u32 to, %1, %0; mapa.shared::cluster.u32 arrived, %2, %0;"
        " st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [to], {%3, %4, %5, %6}, [arrived]; }"
        :
        : "r"(block), "r"(shared_address(&to)), "r"(arrived.address()), "r"(letter.element[0]), "r"(letter.element[1]),
          "r"(letter.element[2]), "r"(letter.element[3])
        : "memory");
  }

  unsigned round_ = 0;
};
