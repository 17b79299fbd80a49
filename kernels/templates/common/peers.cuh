// How the ranks of a collective operation keep in step, through a buffer of each that all can address.
//
// A buffer is a header and two halves, and calls use the halves in turn. In each call every rank greets all the others
// and waits for their greetings. So a rank that has ended call i knows that all have ended call i - 1, and may write to
// that half again with no further word. The calls are counted on the device, and so a graph can be replayed.
#pragma once

#include "common/clock.cuh"
#include "common/types.cuh"

struct Peers {
  int64 rank, count;
  int64 source;  // for a reference, which runs once for each rank: the one whose inputs it sees
  int64 bytes;   // of each half of each buffer
  int64 timeout_ns;
  uint64 signature;            // of the options and the sizes, on which all ranks must agree
  unsigned* status;            // in the host's memory
  char *ordinary, *symmetric;  // NCCL's buffers
  char* own;
  char* buffers[8];
};

// Each word of these moves whole and passes every cache that another GPU cannot see, but nothing orders two of them.
template <int Words>
__device__ Vector<unsigned, Words> load_shared_by_gpus(const void* from) {
  Vector<unsigned, Words> words;
  unsigned* w = words.element;
  static_assert(Words == 1 || Words == 4);
  if constexpr (Words == 1) asm volatile("ld.relaxed.sys.global.u32 %0, [%1];" : "=r"(w[0]) : "l"(from) : "memory");
  if constexpr (Words == 4) {
    asm volatile("ld.relaxed.sys.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "l"(from)
                 : "memory");
  }
  return words;
}

template <int Words>
__device__ void store_shared_by_gpus(void* to, Vector<unsigned, Words> words) {
  const unsigned* w = words.element;
  if constexpr (Words == 1) asm volatile("st.relaxed.sys.global.u32 [%0], %1;" ::"l"(to), "r"(w[0]));
  if constexpr (Words == 2)
    asm volatile("st.relaxed.sys.global.v2.u32 [%0], {%1, %2};" ::"l"(to), "r"(w[0]), "r"(w[1]));
  if constexpr (Words == 4) {
    asm volatile("st.relaxed.sys.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(w[0]), "r"(w[1]), "r"(w[2]),
                 "r"(w[3]));
  }
}

__device__ inline void store_shared_by_gpus(void* to, Vector<unsigned, 4> words, bool evicts_last) {
  const uint64 l2_policy = evicts_last ? 0x14F0000000000000 : 0x1000000000000000;  // as `createpolicy` encodes them
  const unsigned* w = words.element;
  asm volatile("st.relaxed.sys.global.L2::cache_hint.v4.u32 [%0], {%1, %2, %3, %4}, %5;" ::"l"(to), "r"(w[0]),
               "r"(w[1]), "r"(w[2]), "r"(w[3]), "l"(l2_policy));
}

// One call, as a thread of this rank sees it. Make it after wait_for_previous_kernel.
class PeerCall {
 public:
  __device__ explicit PeerCall(const Peers& peers) : peers_(peers), number_(header(peers.own).calls.y) {}

  // This call's half of a rank's buffer.
  __device__ char* half(char* buffer) const { return buffer + kHeaderBytes + number_ % 2 * peers_.bytes; }

  // Each of the kernel's `warps` that makes a PeerCall calls this, and makes none afterwards. One of them `leads`.
  // Returns whether all ranks have come to the same call.
  __device__ bool meet(bool leads, unsigned warps) const {
    const unsigned lane = threadIdx.x % 32, next = __shfl_sync(~0u, number_ + 1, 0);
    const uint64 greeting = uint64(next) << 32 | unsigned(peers_.signature);
    // The warps add 2^32 between them, so the count moves on only with the last.
    if (lane == 0)
      atomicAdd(&reinterpret_cast<uint64&>(header(peers_.own).calls), leads ? (1ull << 32) - (warps - 1) : 1);
    bool agrees = true;
    if (lane < peers_.count) {
      if (leads) release(header(peers_.buffers[lane]).greetings[next % 2][peers_.rank], greeting);
      uint64 answer;
      agrees = wait_for(lane,
                        [&] { return (answer = acquire(header(peers_.own).greetings[next % 2][lane])) >> 32 == next; });
      if (agrees && answer != greeting) agrees = give_up(kDiffers, lane);
    }
    return __all_sync(~0u, agrees);
  }

  // Returns false if the time runs out first, or if any rank has given up.
  template <class Condition>
  __device__ bool wait_for(unsigned rank, Condition has_arrived) const {
    const unsigned start = now_in_ticks();
    while (true) {
      const unsigned failure = load_shared_by_gpus<1>(&header(peers_.own).failure).element[0];
      const bool is_there = has_arrived();
      if (failure != 0) return report(failure);
      if (is_there) return true;
      if (now_in_ticks() - start > (peers_.timeout_ns >> kTickBits) + 1) return give_up(kIsLate, rank);
      __nanosleep(100);
    }
  }

 private:
  // runtime/group.cpp knows these too.
  static constexpr int kHeaderBytes = 4096;
  enum Failure : unsigned { kIsLate = 1, kDiffers = 2 };

  static constexpr int kTickBits = 20;  // about a millisecond

  struct Header {
    uint2 calls;  // y counts them, and x the warps that are done with this one
    alignas(128) unsigned failure;
    alignas(128) uint64 greetings[2][8];
  };

  __device__ static Header& header(char* buffer) {
    __builtin_assume(__isGlobal(buffer));
    return *reinterpret_cast<Header*>(buffer);
  }

  __device__ static void release(uint64& to, uint64 value) {
    asm volatile("st.release.sys.global.u64 [%0], %1;" ::"l"(&to), "l"(value) : "memory");
  }

  __device__ static uint64 acquire(const uint64& from) {
    uint64 value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(&from) : "memory");
    return value;
  }

  __device__ static unsigned now_in_ticks() { return wall_clock_ns() >> kTickBits; }

  __device__ bool report(unsigned failure) const {
    store_shared_by_gpus<1>(peers_.status, {failure});
    return false;
  }

  // The buffers are out of step from now on, so every rank must hear of it.
  __device__ bool give_up(Failure kind, unsigned culprit) const {
    const unsigned failure = kind << 16 | unsigned(peers_.rank) << 8 | culprit;
#pragma unroll 1
    for (int rank = 0; rank < peers_.count; ++rank)
      store_shared_by_gpus<1>(&header(peers_.buffers[rank]).failure, {failure});
    __threadfence_system();
    return report(failure);
  }

  const Peers& peers_;
  unsigned number_;
};
