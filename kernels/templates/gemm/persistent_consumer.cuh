// A warpgroup that multiplies and stores a persistent block's tiles.
#pragma once

#include "persistent_block.cuh"

// Keeps a value that all lanes share in a register. ptxas would work it out again at each step, while the tensor cores
// wait.
__device__ unsigned pinned(unsigned value) { return __shfl_sync(~0u, value, 0); }

// Left alone, the compiler gives each 16-bit value a register.
__device__ uint2 packed(OutputFragment fragment) {
  uint2 words = reinterpret_cast<uint2&>(fragment);
  asm volatile("" : "+r"(words.x), "+r"(words.y));
  return words;
}

class Consumer {
 public:
  __device__ Consumer(const Arguments& args, Shared& shared, Place place)
      : args_(args),
        shared_(shared),
        place_(place),
        steps_(pinned(Steps<1>(args, place.split).count)),
        scales_(shared.scales),
        x_{pinned(shared.stage(0).x.from(slab_top(0)).place)},
        w_{pinned(shared.stage(0).w.from(0).place)} {}

  __device__ void run() {
    const unsigned group = warp_ / 4;
    for (unsigned number = pingpong ? group : 0;; number += pingpong ? 2 : 1) {
      shared_.orders.wait(number);
      if (!pinned(shared_.orders[number].exists)) break;
      if (pingpong && number > 0) at_.skip(steps_, args_.stages), scales_.skip(steps_);
      if (pingpong) take_turn();
      if (grouped && !pingpong && split_k == 1 && !has_rows(shared_.orders[number].tile)) {
        shared_.orders.release(number);
        pass_over();
        continue;
      }
      Sums sums;
      if constexpr (promotes) {
        multiply_in_parts(sums);
      } else {
        multiply(sums);
      }
      finish(shared_.orders[number], sums);
      shared_.orders.release(number);
    }
    store_all_held();
    StagedStore::wait_until_free();
  }

 private:
  __device__ int slab_top(int slab) const { return (pingpong ? 0 : warp_ / 4 * slabs * 64) + slab * 64; }
  __device__ int warp_top(int slab) const { return slab_top(slab) + warp_ % 4 * 16; }

  __device__ auto x(int slab) const { return x_ + at_.stage * stage_bytes + slab * 64 * 128; }
  __device__ auto w(int first_row) const { return w_ + at_.stage * stage_bytes + first_row * 128; }

  __device__ void release(RingCursor at) {
    if (kPeers == 1) return shared_.pipeline.release(at);
    if (lane_ < kPeers) shared_.pipeline.drained(at).arrive_in_block(place_.rank_of(lane_));
  }

  // Under pingpong, one consumer multiplies at a time.
  __device__ void take_turn() {
    shared_.turns[warp_ / 4].wait(turn_parity_);
    turn_parity_ ^= 1;
  }
  __device__ void pass_turn() {
    if (lane_ == 0) shared_.turns[1 - warp_ / 4].arrive();
  }

  // Most groups end in mid-tile.
  __device__ bool has_rows(const Tile& tile) const { return pinned(tile.top + slab_top(0) < tile.end_row); }

  __device__ void pass_over() {
#pragma unroll 1
    for (int step = 0; step < steps_; ++step, at_.advance(args_.stages)) {
      if (block_scales) scales_.take(step), scales_.release(step, steps_);
      shared_.pipeline.wait(at_);
      __syncwarp();
      release(at_);
    }
  }

  __device__ void multiply(Sums& sums) {
    RingCursor previous;
#pragma unroll 1
    for (int step = 0; step < steps_; ++step, previous = at_, at_.advance(args_.stages)) {
      shared_.pipeline.wait(at_);
      begin_multiplies();
#pragma unroll
      for (int slab = 0; slab < slabs; ++slab) {
        start_multiply<dtype>(sums[slab], x(slab), w(0), step > 0);
      }
      commit_multiplies();
      wait_for_multiplies<1>();
      if (step > 0) release(previous);
      if (holds && step % 2 != warp_ / 4 && step > 0 && held_rounds_ > 0) store_held();
    }
    if (pingpong) pass_turn();
    wait_for_multiplies();
    release(previous);
    finished(sums);
  }

  // Each 128 of K gets sums of its own, a part of the tile at a time. One consumer adds while the other multiplies.
  __device__ void multiply_in_parts(Sums& sums) {
    constexpr int kPartFragments = kFragments / parts;
#pragma unroll
    for (int i = 0; i < slabs * kFragments; ++i) sums[i / kFragments][i % kFragments] = {};
    bool is_filled = false;
#pragma unroll 1
    for (int step = 0; step < steps_; ++step) {
      const TileScales* scales = nullptr;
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
        if (block_scales && i == 0) scales = &scales_.take(step);
        if (i == slabs * parts - 1) {
          at_.advance(args_.stages);
          is_filled = shared_.pipeline.is_filled(at_);
        }
        float4 factors[kPartFragments];
        if (block_scales) {
          const float* x = scales->x + warp_top(slab) + lane_ / 4;
#pragma unroll
          for (int j = 0; j < kPartFragments; ++j) {
            const float w = scales->w[(first + j) * 8 / scale_span];
            factors[j] = outer_product({x[0], x[8]}, {w, w});
          }
        }
        wait_for_multiplies();
        finished(part);
        if (i == slabs * parts - 1) release(current);
#pragma unroll
        for (int j = 0; j < kPartFragments; ++j) {
          if (block_scales) add_scaled(sums[slab][first + j], part[j], factors[j]);
          if (!block_scales) sums[slab][first + j] += part[j];
        }
        finished(reinterpret_cast<float4(&)[kPartFragments]>(sums[slab][first]));
      }
      if (block_scales) scales_.release(step, steps_);
    }
    if (pingpong) pass_turn();
  }

  // Gives a function from j to the j-th fragment's values before the residual.
  __device__ auto activated(const Order& order, int top, const float4 (&sums)[kFragments]) const {
    const float upper = order.input_scales[row_scales ? top + lane_ / 4 : 0];
    const float lower = order.input_scales[row_scales ? top + lane_ / 4 + 8 : 0];
    const auto linears = [&order, &sums, upper, lower, all = order.weights[0], lane = lane_](int j) -> float4 {
      const WeightTerms* terms = order.weights + j * 8 + lane % 4 * 2;
      const WeightTerms left = row_scales || bias ? terms[0] : all, right = row_scales || bias ? terms[1] : all;
      return {linear(sums[j].x, upper, left), linear(sums[j].y, upper, right), linear(sums[j].z, lower, left),
              linear(sums[j].w, lower, right)};
    };
    return [linears](int j) -> float4 {
      const float4 first = linears(j), last = linears(j + (planes - 1) * tile_n / 8);
      return {activate(first.x, last.x), activate(first.y, last.y), activate(first.z, last.z),
              activate(first.w, last.w)};
    };
  }

  __device__ void finish(const Order& order, Sums& sums) {
    store_all_held();
    const SplitSum cluster = split_sum(args_, shared_, place_);
    const auto share = cluster.share<slabs>(warp_ % kTileWarps * slabs);
    if (split_k > 1 && lane_ == 0) shared_.ring_finished.arrive();
    cluster.sum(share, sums);
    if (split_k > 1) shared_.ring_finished.wait(0);

    tile_ = order.tile;
    tile_.first_row = pinned(tile_.first_row), tile_.end_row = pinned(tile_.end_row);
    tile_.first_column = pinned(tile_.first_column), tile_.top = pinned(tile_.top);
#pragma unroll
    for (int i = 0; i < share.kMost; ++i) {
      if (!share.has(i)) continue;
      const int top = warp_top(share.unit(i));
      const auto values = activated(order, top, sums[i]);
      const int rounds_now = holds ? i == 0 : StagedStore::kRounds;
#pragma unroll
      for (int round = 0; round < rounds_now; ++round) {
        shared_.outbox(warp_).store_round(args_, tile_, tile_.top + top, round,
                                          [&](int j, OutputFragment old) { return outputs(values(j), old); });
      }
#pragma unroll
      for (int j = rounds_now * StagedStore::kRoundColumns / 8; j < tile_n / 8; ++j)
        held_[i][j] = packed(outputs(values(j)));
    }
    held_rounds_ = holds ? slabs * StagedStore::kRounds - 1 : 0;
  }

  // When all SMs store a whole tile at once, their loads wait. So with `holds`, outputs stay in registers, and leave
  // a round at a time during the next tile.
  __device__ void store_held() {
    const unsigned number = slabs * StagedStore::kRounds - held_rounds_--, slab = number / StagedStore::kRounds;
    shared_.outbox(warp_).store_round(args_, tile_, tile_.top + warp_top(slab), number % StagedStore::kRounds,
                                      [&](int j, OutputFragment) {
                                        const uint2 words = slabs > 1 && slab > 0 ? held_[slabs - 1][j] : held_[0][j];
                                        return reinterpret_cast<const OutputFragment&>(words);
                                      });
  }

  __device__ void store_all_held() {
#pragma unroll 1
    while (holds && held_rounds_ > 0) store_held();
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
  Tile tile_;                    // the last one finished
  uint2 held_[slabs][tile_n / 8];
  int held_rounds_ = 0;
};
