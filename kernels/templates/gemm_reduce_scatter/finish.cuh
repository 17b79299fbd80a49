// The kernel after the multiplies. It sums the inbox where they did not, or moves NCCL's sums to y.
#pragma once

#include "inbox.cuh"

__device__ inline void copy_sums(const Arguments& args, unsigned piece) {
  const OutputPlace place(args, piece, OutputPlace::reciprocal(args));
  const auto* sums = reinterpret_cast<const Element<out>*>(nccl_buffer(args) + args.peers.bytes);
  place.store(args, OutputPack::load<true>(sums + int64(place.row) * padded_columns(args) + place.column,
                                           place.has_partials(args)));
}

extern "C" __global__ void __launch_bounds__(512) finish(const __grid_constant__ Arguments args) {
  const unsigned warps = gridDim.x * 16, warp = warp_index() * gridDim.x + blockIdx.x;
  if constexpr (route != fused) {
    for (unsigned piece = warp; piece < piece_count(args); piece += warps) copy_sums(args, piece);
  } else if constexpr (!adds_meanwhile) {
    let_next_kernel_start();
    const Inbox<8> inbox(args, warp == 0, warps);
    for (unsigned piece = warp; piece < piece_count(args); piece += warps * inbox.kPieces) inbox.add(piece, warps);
  }
}
