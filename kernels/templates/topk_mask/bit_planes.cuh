// 32 scores, transposed: plane b holds bit b of every score's key. Keys order as unsigned numbers in the way that
// scores rank, so one logic instruction takes a step of a radix search for all 32.
#pragma once

#include "common/bits.cuh"
#include "common/pack.cuh"

using T = Element<dtype>;
using Octet = Pack<T, 8>;

constexpr int kBits = 8 * sizeof(T);
constexpr int kMantissaBits = dtype == bf16 ? 7 : dtype == fp16 ? 10 : 23;

class BitPlanes {
 public:
  BitPlanes() = default;

  __device__ explicit BitPlanes(const Octet (&scores)[4]) {
    gather_bytes(scores);
    swap_bits<4>(0x0f0f0f0f);
    swap_bits<2>(0x33333333);
    swap_bits<1>(0x55555555);
    make_keys();
  }

  __device__ unsigned operator[](int bit) const { return planes_[bit]; }

 private:
  // Word 8 * b + i gets byte b of score i of each octet.
  __device__ void gather_bytes(const Octet (&scores)[4]) {
#pragma unroll
    for (int byte = 0; byte < sizeof(Octet); ++byte) {
      const int word = byte / 4, pairs = byte % 4 < 2 ? 0x5140 : 0x7362;
      planes_[byte % sizeof(T) * 8 + byte / sizeof(T)] =
          __byte_perm(__byte_perm(scores[0].word[word], scores[1].word[word], pairs),
                      __byte_perm(scores[2].word[word], scores[3].word[word], pairs), byte % 2 == 0 ? 0x5410 : 0x7632);
    }
  }

  // One of the three steps that transpose 8 x 8 bits.
  template <int Distance>
  __device__ void swap_bits(unsigned low) {
#pragma unroll
    for (int i = 0; i < kBits; ++i) {
      if ((i & Distance) != 0) continue;
      const unsigned a = planes_[i], b = planes_[i + Distance];
      planes_[i] = blend(low, a, b << Distance);
      planes_[i + Distance] = blend(low, a >> Distance, b);
    }
  }

  // Negative scores count down, -0 joins +0, and every NaN gets the highest key.
  __device__ void make_keys() {
    unsigned any_mantissa = 0, any_exponent = 0, full_exponent = ~0u;
#pragma unroll
    for (int bit = 0; bit < kBits - 1; ++bit) {
      (bit < kMantissaBits ? any_mantissa : any_exponent) |= planes_[bit];
      if (bit >= kMantissaBits) full_exponent &= planes_[bit];
    }
    const unsigned is_nan = full_exponent & any_mantissa;
    const unsigned is_negative = planes_[kBits - 1] & (any_mantissa | any_exponent) & ~is_nan;
#pragma unroll
    for (int bit = 0; bit < kBits - 1; ++bit) planes_[bit] = (planes_[bit] ^ is_negative) | is_nan;
    planes_[kBits - 1] = ~is_negative;
  }

  unsigned planes_[kBits];
};
