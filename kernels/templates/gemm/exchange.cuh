// What a persistent block trades with other GPUs. Here that is nothing; gemm_reduce_scatter replaces this file.
#pragma once

struct Exchange {
  static constexpr bool kTakesOutputs = false;  // `send` then stores them, in place of TMA
  __device__ static void send(const auto&...) {}

  __device__ void init() {}
  // Every warp but the loader and the one that posts orders calls this, once it has nothing else to do.
  template <bool IsConsumer>
  __device__ void collect(const Arguments&) {}
};
