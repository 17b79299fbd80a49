// A shared-memory barrier that counts arrivals and bytes (sm_90).
#pragma once

#include "common/cluster.cuh"
#include "common/types.cuh"

// Makes this thread's writes to shared memory visible to the copy engine and the tensor cores.
__device__ inline void publish_shared_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

class Barrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }

  // Makes this thread's `init` calls visible to the copy engine and to the rest of the cluster.
  __device__ static void publish_init() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    publish_shared_writes();
  }

  __device__ void arrive() { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory"); }

  __device__ void arrive_in_block(unsigned rank) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(rank, address())) : "memory");
  }

  // Arrives once this thread's `cp.async` copies have.
  __device__ void arrive_after_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address()) : "memory");
  }

  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes) : "memory");
  }

  // Faults after some 17 s, so that a broken kernel cannot hold the GPU for ever. It stores to null, since ptxas denies
  // a kernel that can trap most of the registers that grow_registers asks for.
  __device__ void wait(int parity) {
    if (try_wait(parity)) return;
    const int64 deadline = clock64() + (1ll << 35);
    while (!try_wait(parity)) {
      if (clock64() > deadline) asm volatile("st.volatile.global.u32 [%0], 0;" ::"l"(0ll));
    }
  }

  // Does not wait.
  __device__ bool has_finished(int parity) {
    int done;
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(address()), "r"(parity)
                 : "memory");
    return done;
  }

  __device__ unsigned address() const { return shared_address(&state_); }

 private:
  __device__ bool try_wait(int parity) {
    int done;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(address()), "r"(parity)
                 : "memory");
    return done;
  }

  uint64 state_;
};
