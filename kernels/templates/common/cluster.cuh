// The blocks of a cluster can reach each other's shared memory (sm_90).
#pragma once

// Every thread announces, once its block's barriers are published. A warp joins before it touches another block.
__device__ inline void announce_to_cluster() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory"); }
__device__ inline void join_cluster() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

// The same place in the shared memory of another block.
__device__ inline unsigned in_block(unsigned rank, unsigned address) {
  unsigned remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}
