// Sets of up to 32 things, as the bits of a word.
#pragma once

// For a count from 0 to 32.
__device__ inline unsigned low_bits(int count) { return __funnelshift_lc(~0u, 0, count); }

// The bits of `a` where `mask` has them, and else those of `b`. The compiler would spend two instructions on a
// constant.
__device__ inline unsigned blend(unsigned mask, unsigned a, unsigned b) {
  unsigned result;
  asm("lop3.b32 %0, %1, %2, %3, 0xca;" : "=r"(result) : "r"(mask), "r"(a), "r"(b));
  return result;
}

// The `count` lowest members of a set.
__device__ inline unsigned first_members(unsigned set, int count) {
  if (count <= 0) return 0;
#pragma unroll 1
  for (int extra = __popc(set) - count; extra > 0; --extra) set &= 0x7fffffffu >> __clz(set);
  return set;
}

// The lanes of the warp whose value, of `Bits` bits, equals this lane's. Faster than the match instruction, which
// takes a turn for each distinct value.
template <int Bits>
__device__ unsigned lanes_with_same(unsigned value) {
  unsigned lanes = ~0u;
#pragma unroll
  for (int bit = 0; bit < Bits; ++bit) {
    const bool is_set = (value >> bit & 1) != 0;
    const unsigned set = __ballot_sync(~0u, is_set);
    lanes &= is_set ? set : ~set;
  }
  return lanes;
}
