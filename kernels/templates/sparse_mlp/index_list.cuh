// What a Selection does unless it says otherwise: it takes all rows and columns as they lie.
//
// Kernels count only the selected part of the weights, and ask the Selection where a column of y or an element of K
// really is. The answer for padding, and past the end, is negative.
#pragma once

constexpr int kPadding = -1;

struct Columns {
  int first, end;
};

struct AllRows {
  __device__ bool has(int) const { return true; }
};

class IndexList {
 public:
  // Before wait_for_previous_kernel the list may still change, so what is read is only a guess. It must not stay in L1.
  __device__ explicit IndexList(const Arguments& args, bool is_guess = false) : args_(args), is_guess_(is_guess) {}

  __device__ Columns columns(int tile) const { return {tile * tile_n, min((tile + 1) * tile_n, int(args_.n))}; }
  __device__ int weight_row(int column) const { return column; }

  __device__ int weight_k(int k) const { return k < int(args_.k) ? k : kPadding; }
  // Given weight_k's answer.
  __device__ static int input_k(int k, int weight_k) { return weight_k; }
  // Whether each eight elements of K stay together.
  __device__ bool keeps_chunks() const { return args_.k % 8 == 0; }

  // Of the tile_m rows from `first_row`. The whole warp calls these two.
  __device__ AllRows rows(int /*first_row*/, Columns) const { return {}; }
  __device__ void clear_unlisted(uint64 /*warp*/, uint64 /*warps*/) const {}

 protected:
  // The list's entry, if it has one there and that is below `count`.
  __device__ int listed(unsigned slot, unsigned count) const {
    int index = kPadding;
    if (slot < unsigned(args_.selected)) index = is_guess_ ? __ldcg(&args_.indices(slot)) : args_.indices(slot);
    return unsigned(index) < count ? index : kPadding;
  }

  const Arguments& args_;

 private:
  bool is_guess_;
};
