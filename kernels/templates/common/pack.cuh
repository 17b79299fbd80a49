// Neighbouring elements that move together. They stay packed in words until they are used, since the compiler would
// otherwise give each its own register.
#pragma once

#include "common/types.cuh"

template <class T, int Count = 16 / sizeof(T)>
struct alignas(Count * sizeof(T) < 16 ? Count * sizeof(T) : 16) Pack {
  static constexpr int kCount = Count;
  static constexpr int kWords = Count * sizeof(T) / 4;
  static constexpr int kPerWord = 4 / sizeof(T);
  static constexpr int kAlignment = kWords < 4 ? kWords * 4 : 16;

  unsigned word[kWords];

  // Whether each row of `length` elements consists of whole, aligned packs.
  template <class U, int Rank>
  __device__ static bool tiles(const Tensor<U, Rank>& tensor, int64 length) {
    unsigned bytes = uint64(tensor.data);
#pragma unroll
    for (int axis = 0; axis < Rank - 1; ++axis) bytes |= tensor.stride[axis] * sizeof(T);
    return bytes % kAlignment == 0 && unsigned(length) % Count == 0;
  }

  // Rounds `value(0)`, `value(1)` and so on to T.
  template <class Function>
  __device__ static Pack of(Function value) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < kWords; ++i) pack.word[i] = narrowed(T(), [&](int j) { return value(i * kPerWord + j); });
    return pack;
  }

  __device__ float operator[](int i) const { return widened(T(), word[i / kPerWord], i % kPerWord); }

  // The row has `left` elements from this address on; the rest of the pack reads as zeros and is not stored. `Whole`
  // promises that `tiles` holds; otherwise the elements lie `spread` apart, so that lanes can take neighbouring ones.
  // `Once` lets the data be the first to leave the caches.
  template <bool Whole, bool Once = false>
  __device__ static Pack load(const T* from, int left = Count, int spread = 1) {
    Pack pack = {};
    if (!Whole) return load_part(from, 0, left, spread);
    if (left <= 0) return pack;
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      const Chunk* chunk = reinterpret_cast<const Chunk*>(from) + i;
      reinterpret_cast<Chunk*>(pack.word)[i] = Once ? __ldcs(chunk) : *chunk;
    }
    return pack;
  }

  template <bool Whole, bool Once = false>
  __device__ void store(T* to, int left = Count, int spread = 1) const {
    if (!Whole) return store_part(to, 0, left, spread);
    if (left <= 0) return;
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      const Chunk chunk = reinterpret_cast<const Chunk*>(word)[i];
      if (Once) __stcs(reinterpret_cast<Chunk*>(to) + i, chunk);
      if (!Once) reinterpret_cast<Chunk*>(to)[i] = chunk;
    }
  }

  // Elements `first` up to `end` alone, at any alignment.
  __device__ static Pack load_part(const T* from, int first, int end, int spread = 1) {
    Pack pack = {};
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const unsigned bits =
          first <= i * spread && i * spread < end ? reinterpret_cast<const Bits*>(from)[i * spread] : 0;
      pack.word[i / kPerWord] |= bits << i % kPerWord * 8 * sizeof(T);
    }
    return pack;
  }

  __device__ void store_part(T* to, int first, int end, int spread = 1) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (first <= i * spread && i * spread < end)
        reinterpret_cast<Bits*>(to)[i * spread] = word[i / kPerWord] >> i % kPerWord * 8 * sizeof(T);
    }
  }

 private:
  // clang-format off
  template <int Bytes, class = void> struct Unsigned { using Type = unsigned char; };
  template <class V> struct Unsigned<2, V> { using Type = unsigned short; };
  template <class V> struct Unsigned<4, V> { using Type = unsigned; };
  template <class V> struct Unsigned<8, V> { using Type = uint2; };
  template <class V> struct Unsigned<16, V> { using Type = uint4; };
  // clang-format on
  using Bits = typename Unsigned<sizeof(T)>::Type;
  using Chunk = typename Unsigned<kAlignment>::Type;
  static constexpr int kChunks = kWords * 4 / kAlignment;

  __device__ static float widened(float, unsigned bits, int) { return __uint_as_float(bits); }
  __device__ static float widened(Bf16, unsigned bits, int i) {
    return __uint_as_float(i == 0 ? bits << 16 : bits & 0xffff0000);
  }
  __device__ static float widened(Fp16 half, unsigned bits, int i) {
    half.bits = bits >> 16 * i;
    return half;
  }

  __device__ static unsigned narrowed(float, auto value) { return __float_as_uint(value(0)); }
  __device__ static unsigned narrowed(Bf16, auto value) {
    unsigned bits;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(value(0)), "f"(value(1)));
    return bits;
  }
  __device__ static unsigned narrowed(Fp16, auto value) {
    unsigned bits;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(value(0)), "f"(value(1)));
    return bits;
  }
  __device__ static unsigned narrowed(Fp8, auto value) {
    unsigned bits;
    asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1; cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;"
        " mov.b32 %0, {low, high}; }"
        : "=r"(bits)
        : "f"(value(0)), "f"(value(1)), "f"(value(2)), "f"(value(3)));
    return bits;
  }
};
