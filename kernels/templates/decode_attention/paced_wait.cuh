// Lets a block spread its prefetches over the wait for the previous kernel. A burst of them holds up that kernel's last
// loads and stores, and any that are left when it ends would only hold up this one.
#pragma once

#include "common/dependent_launch.cuh"

// A warp cannot ask whether the previous kernel has ended. So the first does not pause, but waits and tells the others.
class PacedWait {
 public:
  // The whole block calls.
  __device__ PacedWait() {
    if (threadIdx.x == 0) has_ended() = false;
    __syncthreads();
    start_ = clock();
  }

  // Pauses until that many cycles from the start, unless the previous kernel ends first.
  __device__ bool lasts_until(unsigned cycles) const {
    if (warp_index() == 0) return true;
    while (!__any_sync(~0u, threadIdx.x % 32 == 0 && atomicOr(&has_ended(), 0))) {
      if (__any_sync(~0u, unsigned(clock()) - start_ >= cycles)) return true;
      __nanosleep(32);
    }
    return false;
  }

  __device__ void finish() const {
    wait_for_previous_kernel();
    if (threadIdx.x == 0) atomicOr(&has_ended(), 1);
  }

 private:
  __device__ static int& has_ended() {
    __shared__ int flag;
    return flag;
  }

  unsigned start_;
};
