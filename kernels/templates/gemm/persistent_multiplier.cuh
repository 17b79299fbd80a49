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
        tall_{pinned(operand<swapped>(args, shared, slab_top(warp_, 0)))},
        wide_{pinned(operand<!swapped>(args, shared, 0))} {}

  // `meanwhile(step)` may run while the tensor cores work. Sums past the tile's last row may be left undefined.
  template <class Meanwhile>
  __device__ void multiply(Sums& sums, const Tile& tile, Meanwhile meanwhile) {
    const int fragments = swapped ? pinned(max(tile.end_row - tile.top + 7, 0) / 8) : kFragments;
    if (pingpong) take_turn();
    multiply_between<swapped ? least_rows / 8 : kFragments, kFragments>(sums, fragments, meanwhile);
  }

  // Under pingpong, the other consumer takes this tile's stages.
  __device__ void skip() { at_.skip(steps_, stage_count(args_)), scales_.skip(steps_); }

  // For a tile in which this consumer has no rows.
  __device__ void pass_over() {
#pragma unroll 1
    for (int step = 0; step < steps_; ++step, at_.advance(stage_count(args_))) {
      if (block_scales) scales_.take(step), scales_.release(step, steps_);
      shared_.pipeline.wait(at_);
      __syncwarp();
      release(at_);
    }
  }

 private:
  template <bool IsWeights>
  __device__ static unsigned operand(const Arguments& args, Shared& shared, int first_row) {
    return IsWeights ? shared.stage(args, 0).w.from(first_row).place : shared.stage(args, 0).x.from(first_row).place;
  }
  __device__ auto tall(int slab) const { return tall_ + at_.stage * stage_pitch(args_) + slab_top(0, slab) * 128; }
  __device__ auto wide(int first_row) const { return wide_ + at_.stage * stage_pitch(args_) + first_row * 128; }

  template <int Count>
  __device__ static auto& some(float4& first) {
    return reinterpret_cast<float4(&)[Count]>(first);
  }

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

  // An instruction has its width built in, so each width has its own loop.
  template <int Least, int Most, class Meanwhile>
  __device__ void multiply_between(Sums& sums, int fragments, Meanwhile meanwhile) {
    if constexpr (Least < Most) {
      constexpr int kMiddle = (Least + Most) / 2;
      if (fragments <= kMiddle) return multiply_between<Least, kMiddle>(sums, fragments, meanwhile);
      multiply_between<kMiddle + 1, Most>(sums, fragments, meanwhile);
    } else if constexpr (promotes) {
      multiply_in_parts<Most>(sums);
    } else {
      multiply_whole<Most>(sums, meanwhile);
    }
  }

  template <int Fragments, class Meanwhile>
  __device__ void multiply_whole(Sums& sums, Meanwhile meanwhile) {
    // The first consumer takes the last steps first, so that it stores while the second multiplies. It cannot get a
    // whole turn ahead, since a tile outlasts the ring.
    const bool staggers = !pingpong && !grouped && steps_ > stage_count(args_);
    const int yielding_step = staggers && warp_ >= 4 ? steps_ - stage_count(args_) + 1 : -1;
    RingCursor previous;
#pragma unroll 1
    for (int step = 0; step < steps_; ++step, previous = at_, at_.advance(stage_count(args_))) {
      shared_.pipeline.wait(at_);
      if (step == yielding_step) take_turn();
      begin_multiplies();
#pragma unroll
      for (int slab = 0; slab < slabs; ++slab)
        start_multiply<dtype>(some<Fragments>(sums[slab][0]), tall(slab), wide(0), step > 0);
      commit_multiplies();
      wait_for_multiplies<1>();
      if (step > 0) release(previous);
      meanwhile(step);
    }
    if (pingpong || staggers && warp_ < 4) pass_turn();
    wait_for_multiplies();
    release(previous);
#pragma unroll
    for (int slab = 0; slab < slabs; ++slab) finished(some<Fragments>(sums[slab][0]));
  }

  // Each 128 of K gets sums of its own, a part of the tile at a time. One consumer adds while the other multiplies.
  template <int Fragments>
  __device__ void multiply_in_parts(Sums& sums) {
#pragma unroll
    for (int i = 0; i < slabs * Fragments; ++i) sums[i / Fragments][i % Fragments] = {};
    bool is_filled = false;
    // Every instruction of a step takes time from the tensor cores, so batches of scales have a loop of their own.
    const int batch = block_scales ? BlockScales::kBatch : steps_;
#pragma unroll 1
    for (int left = steps_; left > 0; left -= batch) {
      const TileScales* scales = block_scales ? scales_.take_batch() : nullptr;
#pragma unroll 1
      for (int count = min(left, batch); count > 0; --count, scales += block_scales)
        add_step<Fragments>(sums, scales, is_filled);
      if (block_scales) scales_.release_batch();
    }
    if (pingpong) pass_turn();
  }

  // `is_filled` says whether the stage at hand is known to have arrived.
  template <int Fragments>
  __device__ void add_step(Sums& sums, const TileScales* scales, bool& is_filled) {
    constexpr int kPartFragments = Fragments / parts;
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
      start_multiply<dtype>(part, tall(slab), wide(first * 8), false);
      commit_multiplies();

      // The tensor cores would wait for this if it came later.
      if (i == slabs * parts - 1) {
        at_.advance(stage_count(args_));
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
      finished(some<kPartFragments>(sums[slab][first]));
    }
  }

  const Arguments& args_;
  Shared& shared_;
  const Place place_;
  const unsigned warp_ = warp_index(), lane_ = threadIdx.x % 32;
  const int steps_;
  BlockScales scales_;
  const Operand<swapped && w_layout == kn> tall_;  // in the first stage
  const Operand<!swapped && w_layout == kn> wide_;
  RingCursor at_;
  int turn_parity_ = warp_ < 4;  // a new barrier counts as having finished phase 1, so the first consumer starts
};
