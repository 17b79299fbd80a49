// Takes a consumer warpgroup through a tile's stages.
#pragma once

#include "persistent_block.cuh"

class Multiplier {
 public:
  __device__ Multiplier(const Arguments& args, Shared& shared, Place place)
      : args_(args),
        shared_(shared),
        place_(place),
        steps_(pinned(Steps<1>(args, place.split).count)),
        scales_(shared.scales),
        x_{pinned(shared.stage(0).x.from(slab_top(warp_, 0)).place)},
        w_{pinned(shared.stage(0).w.from(0).place)} {}

  // `meanwhile(step)` may run while the tensor cores work.
  template <class Meanwhile>
  __device__ void multiply(Sums& sums, Meanwhile meanwhile) {
    if (pingpong) take_turn();
    if constexpr (promotes) {
      multiply_in_parts(sums);
    } else {
      multiply_whole(sums, meanwhile);
    }
  }

  // Under pingpong, the other consumer takes this tile's stages.
  __device__ void skip() { at_.skip(steps_, args_.stages), scales_.skip(steps_); }

  // For a tile in which this consumer has no rows.
  __device__ void pass_over() {
#pragma unroll 1
    for (int step = 0; step < steps_; ++step, at_.advance(args_.stages)) {
      if (block_scales) scales_.take(step), scales_.release(step, steps_);
      shared_.pipeline.wait(at_);
      __syncwarp();
      release(at_);
    }
  }

 private:
  __device__ auto x(int slab) const { return x_ + at_.stage * stage_bytes + slab * 64 * 128; }
  __device__ auto w(int first_row) const { return w_ + at_.stage * stage_bytes + first_row * 128; }

  __device__ void release(RingCursor at) {
    if (kPeers == 1) return shared_.pipeline.release(at);
    if (lane_ < kPeers) shared_.pipeline.drained(at).arrive_in_block(place_.rank_of(lane_));
  }

  __device__ void take_turn() {
    shared_.turns[warp_ / 4].wait(turn_parity_);
    turn_parity_ ^= 1;
  }
  __device__ void pass_turn() {
    if (lane_ == 0) shared_.turns[1 - warp_ / 4].arrive();
  }

  template <class Meanwhile>
  __device__ void multiply_whole(Sums& sums, Meanwhile meanwhile) {
    // The first consumer takes the last steps first, so that it stores while the second multiplies. It cannot get a
    // whole turn ahead, since a tile outlasts the ring.
    const bool staggers = !pingpong && !grouped && steps_ > args_.stages;
    const int yielding_step = staggers && warp_ >= 4 ? steps_ - args_.stages + 1 : -1;
    RingCursor previous;
#pragma unroll 1
    for (int step = 0; step < steps_; ++step, previous = at_, at_.advance(args_.stages)) {
      shared_.pipeline.wait(at_);
      if (step == yielding_step) take_turn();
      begin_multiplies();
#pragma unroll
      for (int slab = 0; slab < slabs; ++slab) start_multiply<dtype>(sums[slab], x(slab), w(0), step > 0);
      commit_multiplies();
      wait_for_multiplies<1>();
      if (step > 0) release(previous);
      meanwhile(step);
    }
    if (pingpong || staggers && warp_ < 4) pass_turn();
    wait_for_multiplies();
    release(previous);
    finished(sums);
  }

  // Each 128 of K gets sums of its own, a part of the tile at a time. One consumer adds while the other multiplies.
  __device__ void multiply_in_parts(Sums& sums) {
#pragma unroll
    for (int i = 0; i < slabs * kFragments; ++i) sums[i / kFragments][i % kFragments] = {};
    bool is_filled = false;
    // Every instruction of a step takes time from the tensor cores, so batches of scales have a loop of their own.
    const int batch = block_scales ? BlockScales::kBatch : steps_;
#pragma unroll 1
    for (int left = steps_; left > 0; left -= batch) {
      const TileScales* scales = block_scales ? scales_.take_batch() : nullptr;
#pragma unroll 1
      for (int count = min(left, batch); count > 0; --count, scales += block_scales) add_step(sums, scales, is_filled);
      if (block_scales) scales_.release_batch();
    }
    if (pingpong) pass_turn();
  }

  // `is_filled` says whether the stage at hand is known to have arrived.
  __device__ void add_step(Sums& sums, const TileScales* scales, bool& is_filled) {
    constexpr int kPartFragments = kFragments / parts;
    float2 x_scales[slabs];
    float w_scales[kFragments];
    if (block_scales) {
#pragma unroll
      for (int slab = 0; slab < slabs; ++slab) {
        const float* x = scales->x + warp_top(warp_, slab) + lane_ / 4;
        x_scales[slab] = {x[0], x[8]};
      }
#pragma unroll
      for (int j = 0; j < kFragments; ++j) w_scales[j] = scales->w[j * 8 / scale_span];
    }
    const RingCursor current = at_;
    if (!is_filled) shared_.pipeline.wait(at_);
#pragma unroll
    for (int i = 0; i < slabs * parts; ++i) {
      const int slab = i / parts, first = i % parts * kPartFragments;
      float4 part[kPartFragments];
      begin_multiplies();
      start_multiply<dtype>(part, x(slab), w(first * 8), false);
      commit_multiplies();

      // The tensor cores would wait for this if it came later.
      if (i == slabs * parts - 1) {
        at_.advance(args_.stages);
        is_filled = shared_.pipeline.is_filled(at_);
      }
      wait_for_multiplies();
      finished(part);
      if (i == slabs * parts - 1) release(current);
#pragma unroll
      for (int j = 0; j < kPartFragments; ++j) {
        const float w = w_scales[first + j];
        if (block_scales) add_scaled(sums[slab][first + j], part[j], outer_product(x_scales[slab], {w, w}));
        if (!block_scales) sums[slab][first + j] += part[j];
      }
      finished(reinterpret_cast<float4(&)[kPartFragments]>(sums[slab][first]));
    }
  }

  const Arguments& args_;
  Shared& shared_;
  const Place place_;
  const unsigned warp_ = warp_index(), lane_ = threadIdx.x % 32;
  const int steps_;
  BlockScales scales_;
  const Operand<false> x_;  // in the first stage
  const Operand<w_layout == kn> w_;
  RingCursor at_;
  int turn_parity_ = warp_ < 4;  // a new barrier counts as having finished phase 1, so the first consumer starts
};
