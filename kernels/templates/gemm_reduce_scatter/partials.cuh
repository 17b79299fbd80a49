// Where a rank's products go.
//
// On the fused route each row goes to the rank that owns it. An owner's inbox is cut into pieces, each 512 bytes of a
// row from every rank, and the pieces go down the columns, as the tiles that fill them do:
//
//   | row 0: rank 0, rank 1, ... | row 1: rank 0, rank 1, ... | ... | the next 512 bytes of row 0: ... |
//
// Every word is its own flag. It travels inverted, so that only a NaN could be zero, and the owner zeroes it again
// after reading. So a sender needs no fence, and ranks with different kernels still understand each other.
//
// On NCCL's routes the products are a plain matrix in this rank's buffer.
#pragma once

constexpr int kPackColumns = 16 / sizeof(Element<out>);

__device__ inline unsigned rows_of_a_rank(const Arguments& args) { return ceil_div(unsigned(args.m), unsigned(ranks)); }

// Rows are sent in whole packs of 16 bytes.
__device__ inline int padded_columns(const Arguments& args) {
  return ceil_div(int(args.n), kPackColumns) * kPackColumns;
}

__device__ inline char* nccl_buffer(const Arguments& args) {
  return route == nccl_symmetric ? args.peers.symmetric : args.peers.ordinary;
}

__device__ inline unsigned owner_of(const Arguments& args, unsigned row) {
  unsigned owner = 0;
#pragma unroll
  for (unsigned rank = 1; rank < ranks; ++rank) owner += row >= rank * rows_of_a_rank(args);
  return owner;
}

// Between two rows of one owner.
__device__ inline uint64 partial_pitch(const Arguments& args) {
  return route == fused ? ranks * piece_bytes : padded_columns(args) * sizeof(Element<out>);
}

// Must follow wait_for_previous_kernel.
__device__ inline char* partial_row(const Arguments& args, unsigned row) {
  if (route != fused) return nccl_buffer(args) + row * partial_pitch(args);
  const unsigned owner = owner_of(args, row);
  return PeerCall(args.peers).half(args.peers.buffers[owner]) + args.peers.rank * piece_bytes +
         (row - owner * rows_of_a_rank(args)) * partial_pitch(args);
}

// From a row's start.
__device__ inline uint64 partial_offset(const Arguments& args, unsigned column) {
  const unsigned bytes = column * sizeof(Element<out>);
  if (route != fused) return bytes;
  return uint64(bytes / piece_bytes) * (rows_of_a_rank(args) * ranks) * piece_bytes + bytes % piece_bytes;
}

// Whole packs may also say whether L2 is to evict them last.
template <class Values>
__device__ void send_partial(char* to, Values values, auto... evicts_last) {
  __builtin_assume(__isGlobal(to));
  if constexpr (route == fused) {
    auto words = reinterpret_cast<Vector<unsigned, sizeof(Values) / 4>&>(values);
    // Rounding to 16 bits gives no NaN but 0x7fff.
#pragma unroll
    for (unsigned& word : words.element) word = out == fp32 ? max(~word, 1u) : ~word;
    store_shared_by_gpus(to, words, evicts_last...);
  } else {
    *reinterpret_cast<Values*>(to) = values;
  }
}
