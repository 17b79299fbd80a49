// A warpgroup that multiplies and stores a persistent block's tiles.
#pragma once

#include "persistent_multiplier.cuh"
#include "swapped_store.cuh"

// Left alone, the compiler gives each 16-bit value a register.
__device__ uint2 packed(OutputFragment fragment) {
  uint2 words = reinterpret_cast<uint2&>(fragment);
  asm volatile("" : "+r"(words.x), "+r"(words.y));
  return words;
}

class Consumer {
 public:
  __device__ Consumer(const Arguments& args, Shared& shared, Place place)
      : args_(args), shared_(shared), place_(place), multiplier_(args, shared, place) {}

  __device__ void run() {
    const unsigned group = warp_ / 4;
    for (unsigned number = pingpong ? group : 0;; number += pingpong ? 2 : 1) {
      shared_.orders.wait(number);
      if (!pinned(shared_.orders[number].exists)) break;
      if (pingpong && number > 0) multiplier_.skip();
      if (grouped && !swapped && !pingpong && split_k == 1 && !has_rows(shared_.orders[number].tile)) {
        shared_.orders.release(number);
        multiplier_.pass_over();
        continue;
      }
      Sums sums;
      multiplier_.multiply(sums, shared_.orders[number].tile, [&](int step) {
        if (holds && step % 2 != group && step > 0 && held_rounds_ > 0) store_held();
      });
      finish(shared_.orders[number], sums);
      shared_.orders.release(number);
    }
    store_all_held();
    StagedStore::wait_until_free();
  }

 private:
  // Most groups end in mid-tile.
  __device__ bool has_rows(const Tile& tile) const { return pinned(tile.top + slab_top(warp_, 0) < tile.end_row); }

  // Gives a function from j to the j-th fragment's values before the residual.
  __device__ auto activated(const Order& order, int top, const float4 (&sums)[kFragments]) const {
    const float upper = order.input_scales[row_scales ? top + lane_ / 4 : 0];
    const float lower = order.input_scales[row_scales ? top + lane_ / 4 + 8 : 0];
    const auto linears = [&order, &sums, upper, lower, all = order.weights[0], lane = lane_](int j) -> float4 {
      const WeightTerms* terms = order.weights + j * 8 + lane % 4 * 2;
      const WeightTerms left = kHasColumnTerms ? terms[0] : all, right = kHasColumnTerms ? terms[1] : all;
      return {linear(sums[j].x, upper, left), linear(sums[j].y, upper, right), linear(sums[j].z, lower, left),
              linear(sums[j].w, lower, right)};
    };
    return [linears](int j) { return activate(linears(j), linears(j + (planes - 1) * tile_n / 8)); };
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
    if (swapped) return SwappedStore(args_, shared_, warp_).store(order, tile_, sums);
#pragma unroll
    for (int i = 0; i < share.kMost; ++i) {
      if (!share.has(i)) continue;
      const int top = warp_top(warp_, share.unit(i));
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
    shared_.outbox(warp_).store_round(args_, tile_, tile_.top + warp_top(warp_, slab), number % StagedStore::kRounds,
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
  Multiplier multiplier_;
  Tile tile_;  // the last one finished
  uint2 held_[slabs][tile_n / 8];
  int held_rounds_ = 0;
};
