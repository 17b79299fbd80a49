// The warps that fill a decode block's stages. TMA cannot gather, so each thread copies 16 bytes at a time.
#pragma once

#include "chunk.cuh"
#include "decode_block.cuh"

constexpr int kLoaders = loader_warps * 32;
constexpr int kStepK = stage_blocks * block_k;

// Where K is gathered, a warp of its own looks it up ahead of the loaders. A load of theirs would wait behind the
// copies that they have in flight. It looks up every k_grain-th element.
class KPlaces {
 public:
  struct alignas(16) Letter {
    int places[gathers_k ? letter_places : 1];
  };
  using Box = Mailbox<Letter, 2>;

  __device__ explicit KPlaces(Box& box) : box_(box) {}

  __device__ void look_up(const Arguments& args, const Steps<stage_blocks>& steps) {
    const int lane = threadIdx.x % 32;
    for (int step = 0; step < steps.count; step += kLetterSteps) {
      int places[letter_places / 32];
#pragma unroll
      for (int i = 0; i < letter_places / 32; ++i) {
        places[i] = Selection(args).weight_k(steps.first_k(step) + (i * 32 + lane) * k_grain);
      }
      Letter& letter = box_.blank(step / kLetterSteps);
#pragma unroll
      for (int i = 0; i < letter_places / 32; ++i) letter.places[i * 32 + lane] = places[i];
      box_.post(step / kLetterSteps);
    }
  }

  // A loader takes the steps in order, and releases each.
  __device__ const int* take(unsigned step) {
    if (step % kLetterSteps == 0) box_.wait(step / kLetterSteps);
    return box_[step / kLetterSteps].places + step % kLetterSteps * (kStepK / k_grain);
  }

  __device__ void release(unsigned step) {
    if (step % kLetterSteps == kLetterSteps - 1) box_.release(step / kLetterSteps);
  }

 private:
  static constexpr unsigned kLetterSteps = letter_places * k_grain / kStepK;

  Box& box_;
};

// A loader's part of Rows x Chunks chunks: the same chunk of every few rows. Each eight chunks of a row lie in a box of
// their own, as TMA would leave them, and each BoxRows rows have such a set of boxes.
template <unsigned Rows, unsigned Chunks, unsigned BoxRows = Rows>
struct ChunkColumn {
  static constexpr unsigned kRowStep = kLoaders / Chunks, kTurns = ceil_div(Rows, kRowStep);
  unsigned index = threadIdx.x % kLoaders % Chunks, first_row = threadIdx.x % kLoaders / Chunks;

  __device__ int row(unsigned turn) const { return first_row + turn * kRowStep; }

  // ptxas 13.0 turns a cp.async with a cache hint into an illegal instruction if it can split the shared address into
  // a uniform part and the rest. It cannot see through a shuffle.
  __device__ unsigned first_place(void* boxes) const {
    const unsigned chunk = (index / 8 * BoxRows + first_row) * 8 + (index ^ first_row) % 8;
    return __shfl_sync(~0u, shared_address(boxes) + chunk * 16, threadIdx.x % 32);
  }

  // Written so that most turns differ only by a constant.
  __device__ static uint4& place(unsigned first, unsigned turn) {
    const unsigned down = turn * kRowStep, chunks = down / BoxRows * BoxRows * Chunks + down % BoxRows * 8;
    return *static_cast<uint4*>(__cvta_shared_to_generic((first ^ down % 8 * 16) + chunks * 16));
  }
};

class Loader {
 public:
  __device__ Loader(const Arguments& args, const Tile& tile) : args_(args), tile_(tile) {
#pragma unroll
    for (int i = 0; i < Weights::kTurns; ++i) {
      if (w_layout == nk) rows_[i] = tile.weight_row(Selection(args), weights_.row(i));
    }
  }

  // `places` are those of the step's K, if that is gathered.
  __device__ void load(Stage& stage, int first_k, const int* places) {
    const unsigned first = weights_.first_place(stage.w), first_input = inputs_.first_place(stage.x);
    const auto weight_k = [&](int i) {
      return gathers_k ? places[i / k_grain] : Selection(args_).weight_k(first_k + i);
    };
    const int k = inputs_.index * 8;
    const Chunk input([&](int j) { return Selection::input_k(first_k + k + j, weight_k(k + j)); });
#pragma unroll
    for (int i = 0; i < Weights::kTurns; ++i) {
      if (w_layout == kn) rows_[i] = weight_k(weights_.row(i));
    }

    const Source source(args_.w, w_layout == kn ? tile_.weight_row(Selection(args_), weights_.index * 8) : weight_k(k));
#pragma unroll
    for (int i = 0; i < Weights::kTurns; ++i) {
      source.start_copy<evict_first>(Weights::place(first, i), rows_[i]);
    }
    load_inputs(first_input, input);
  }

 private:
  using Source = ChunkSource<int>;
  using Weights = ChunkColumn<w_layout == kn ? kStepK : tile_n, (w_layout == kn ? tile_n : kStepK) / 8,
                              w_layout == kn ? block_k : tile_n>;
  using Inputs = ChunkColumn<tile_m, kStepK / 8>;

  __device__ void load_inputs(unsigned first, const Chunk& chunk) const {
    const int rows = tile_.end_row - tile_.top;
    if (k_grain > 1 || chunk.is_whole()) {
      const Source source({&args_.x(tile_.top, 0), {args_.x.stride[0]}}, chunk.columns[0]);
#pragma unroll
      for (int i = 0; i < Inputs::kTurns; ++i) {
        const int row = inputs_.row(i);
        if (Inputs::kRowStep <= tile_m || row < tile_m)
          source.start_copy(Inputs::place(first, i), row < rows ? row : -1);
      }
      return;
    }
    // Padding may face a NaN in x.
#pragma unroll 1
    for (int i = 0; inputs_.row(i) < rows; ++i) {
      chunk.copy_elements(Inputs::place(first, i), &args_.x(tile_.top + inputs_.row(i), 0), true);
    }
    __threadfence_block();
  }

  const Arguments& args_;
  const Tile& tile_;
  const Weights weights_;
  const Inputs inputs_;
  int rows_[Weights::kTurns];
};
