// Reading the shared memory of a cluster's other blocks. Before sm_90 a block is a cluster of one.
#pragma once

// Waits for every thread of the cluster, and makes their shared memory visible to all. A fence for global memory too
// would wait for every store in flight.
__device__ inline void sync_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed.aligned;"
      "barrier.cluster.wait.aligned;" ::
          : "memory");
#else
  __syncthreads();
#endif
}

// The same variable in the block of that rank, which must not end while it is being read.
template <class T>
__device__ const T* in_cluster_block(const T* variable, unsigned rank) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(variable) : "r"(rank));
#endif
  return variable;
}
