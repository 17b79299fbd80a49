// A ring of shared-memory stages between a producer and some consumer warps (sm_90).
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

  __device__ void skip(unsigned steps, unsigned stages) {
    lap += (stage + steps) / stages;
    stage = (stage + steps) % stages;
  }
};

template <int MaxStages>
class Ring {
 public:
  // One thread calls this, then Barrier::publish_init. The counts are of arrivals.
  __device__ void init(int stages, int consumers, int producers = 1) {
#pragma unroll 2
    for (int stage = 0; stage < stages; ++stage) {
      filled_[stage].init(producers);
      drained_[stage].init(consumers);
    }
  }

  __device__ void wait_until_free(RingCursor at) {
    if (at.lap > 0) drained_[at.stage].wait(~at.lap & 1);
  }

  // Producer: waits until the stage is free. Copies of `bytes` in all must then complete on `filled`.
  __device__ void acquire(RingCursor at, int bytes) {
    wait_until_free(at);
    filled_[at.stage].arrive_expecting(bytes);
  }

  __device__ Barrier& filled(RingCursor at) { return filled_[at.stage]; }
  __device__ Barrier& drained(RingCursor at) { return drained_[at.stage]; }

  // Consumer: every thread waits, and every warp releases.
  __device__ void wait(RingCursor at) { filled_[at.stage].wait(at.lap & 1); }

  __device__ bool is_filled(RingCursor at) { return filled_[at.stage].has_finished(at.lap & 1); }

  __device__ void release(RingCursor at) {
    if (threadIdx.x % 32 == 0) drained_[at.stage].arrive();
  }

 private:
  Barrier filled_[MaxStages];
  Barrier drained_[MaxStages];
};

using Pipeline = Ring<32>;

// Numbered letters from one whole warp to some others, up to `Slots` ahead of them.
template <class Letter, unsigned Slots>
class Mailbox {
 public:
  __device__ void init(int reading_warps) { ring_.init(Slots, reading_warps * 32, 32); }

  __device__ Letter& blank(unsigned number) {
    ring_.wait_until_free(place(number));
    return letters_[number % Slots];
  }
  __device__ void post(unsigned number) { ring_.filled(place(number)).arrive(); }
  __device__ void post_after_copies(unsigned number) { ring_.filled(place(number)).arrive_after_copies(); }

  __device__ void wait(unsigned number) { ring_.wait(place(number)); }
  __device__ const Letter& operator[](unsigned number) const { return letters_[number % Slots]; }
  __device__ void release(unsigned number) { ring_.drained(place(number)).arrive(); }

 private:
  __device__ static RingCursor place(unsigned number) { return {int(number % Slots), int(number / Slots)}; }

  Ring<Slots> ring_;
  Letter letters_[Slots];
};
