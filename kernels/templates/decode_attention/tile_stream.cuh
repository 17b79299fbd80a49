// A ring of tiles in shared memory, of one warp or of `sharers` that each copy a part.
// Slots that hold no token are never read, so they may hold anything.
#pragma once

#include "common/streaming_copy.cuh"
#include "indexing.cuh"

// The keys of 16 tokens, and then their values, in four bands of eight rows.
class Tile {
 public:
  // Swizzled within each line of 128 bytes, so that the same chunk of a band's rows lies in eight different banks.
  __device__ uint4& chunk(unsigned band, unsigned row, unsigned line, unsigned index) {
    return chunks_[band][row][line][index ^ row];
  }

 private:
  uint4 chunks_[4][8][dim / 64][8];
};
static_assert(sizeof(Tile) == tile_bytes);

// Walks over every `stride`-th tile of a segment. Each lane follows one of a tile's 32 rows.
template <Reading How>
class RowCursor {
 public:
  __device__ RowCursor(const Arguments& args, Segment segment, int kv_head, int first, int stride)
      : args_(args),
        sequence_(segment.sequence),
        kv_head_(kv_head),
        token_((segment.first_tile + first) * kTileTokens + threadIdx.x % kTileTokens),
        stride_(stride * kTileTokens) {
    if (!segment.is_empty()) length_ = read_index<How>(args.lengths(sequence_));
    end_ = min(min(length_, capacity_of(args)), segment.end_tile * kTileTokens);
    look_up();
  }

  // Null where the tile has no token. The block table is read a step ahead.
  __device__ const Value* next() {
    const bool is_key = threadIdx.x % 32 < kTileTokens;
    const auto cache = is_key ? args_.k : args_.v;
    const Value* row = &cache(unsigned(place_.page), unsigned(place_.slot), unsigned(kv_head_), 0);
    // Another block stores the new token, perhaps later.
    if (append && token_ + 1 == length_) {
      row = is_key ? &args_.new_k(sequence_, kv_head_, 0) : &args_.new_v(sequence_, kv_head_, 0);
    }
    if (kv_head_ == kPadding || !exists(args_, place_)) row = nullptr;
    token_ += stride_;
    look_up();
    return row;
  }

 private:
  __device__ void look_up() { place_ = token_ < end_ ? place_of<How>(args_, sequence_, token_) : Place{kPadding, 0}; }

  const Arguments& args_;
  int sequence_, kv_head_, token_, stride_, end_;
  int length_ = 0;
  Place place_;
};

class TileStream {
 public:
  static constexpr int kMostStages = 4;

  __device__ TileStream(Tile* ring, int stages, int sharer) : ring_(ring), stages_(stages), sharer_(sharer) {}

  // Fills the next stage, given this lane's row. All stages are requested before the first is used.
  __device__ void request(const Value* own_row) {
    const unsigned tokens = __ballot_sync(~0u, own_row != nullptr) & 0xffff;
    requested_tokens_ = requested_tokens_ << kTileTokens | tokens;
    if (tokens != 0) copy(own_row);
    commit_copies();
    stage_ = stage_ + 1 == stages_ ? 0 : stage_ + 1;
  }

  // Waits for the oldest tile, and returns a bit for each of its rows that holds a token.
  __device__ unsigned wait() const {
    wait_for_copies_but<kMostStages - 1>(stages_ - 1);
    sharers > 1 ? __syncthreads() : __syncwarp();
    return requested_tokens_ >> (stages_ - 1) * kTileTokens & 0xffff;
  }

  __device__ Tile& oldest() const { return ring_[stage_]; }

 private:
  // Eight lanes take 128 bytes of a row at a time.
  __device__ void copy(const Value* own_row) const {
    const unsigned lane = threadIdx.x % 32;
#pragma unroll(aligned ? 8 : 1)
    for (int i = 0; i < 8 / sharers; ++i) {
      const unsigned first = (sharer_ * 8 / sharers + i) * 4;
      const auto* from = reinterpret_cast<const Values<8>*>(__shfl_sync(~0u, uint64(own_row), first + lane / 8));
#pragma unroll
      for (int line = 0; line < dim / 64; ++line) {
        uint4& to = oldest().chunk(first / 8, first % 8 + lane / 8, line, lane % 8);
        const Values<8>* chunk = from + lane % 8 + line * 8;
        if constexpr (aligned) {
          start_streaming_copy<evict_first>(to, chunk, from != nullptr);
        } else {
          to = from != nullptr ? uint4{chunk->pair(0), chunk->pair(1), chunk->pair(2), chunk->pair(3)} : uint4{};
        }
      }
    }
  }

  Tile* ring_;
  int stages_;
  unsigned sharer_;
  int stage_ = 0;
  uint64 requested_tokens_ = 0;  // 16 bits for each stage, the newest lowest
};
