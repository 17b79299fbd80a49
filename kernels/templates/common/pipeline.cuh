// A ring of shared-memory stages between one producer thread and some consumer warps (sm_90).
#pragma once

#include "common/barrier.cuh"

// A place in the ring.
struct RingCursor {
  int stage = 0;
  int lap = 0;

  __device__ void advance(int stages) {
    if (++stage == stages) {
      stage = 0;
      ++lap;
    }
  }
};

class Pipeline {
 public:
  static constexpr int kMaxStages = 32;

  // One thread calls this, then Barrier::publish_init.
  __device__ void init(int stages, int consumer_warps) {
#pragma unroll 2
    for (int stage = 0; stage < stages; ++stage) {
      filled_[stage].init(1);
      drained_[stage].init(consumer_warps);
    }
  }

  // Producer: waits until the stage is free. Copies of `bytes` in all must then complete on `filled`.
  __device__ void acquire(RingCursor at, int bytes) {
    if (at.lap > 0) drained_[at.stage].wait(~at.lap & 1);
    filled_[at.stage].arrive_expecting(bytes);
  }

  __device__ Barrier& filled(RingCursor at) { return filled_[at.stage]; }

  // Consumer: every thread waits, and every warp releases.
  __device__ void wait(RingCursor at) { filled_[at.stage].wait(at.lap & 1); }

  __device__ void release(RingCursor at) {
    if (threadIdx.x % 32 == 0) drained_[at.stage].arrive();
  }

 private:
  Barrier filled_[kMaxStages];
  Barrier drained_[kMaxStages];
};
