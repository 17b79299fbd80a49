// Element types and tensor views. Every kernel sees these; CUDA's own headers would slow each compile by half.
#pragma once

using int64 = long long;
using uint64 = unsigned long long;

struct Bf16 {
  unsigned short bits;
  Bf16() = default;
  __device__ Bf16(float value) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};

struct Fp16 {
  unsigned short bits;
  Fp16() = default;
  __device__ Fp16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

// e4m3. Narrowing rounds to nearest and saturates at 448.
struct Fp8 {
  unsigned char bits;
  Fp8() = default;
#if __CUDA_ARCH__ >= 890
  __device__ Fp8(float value) {
    unsigned short pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
    bits = pair;
  }
  __device__ operator float() const {
    unsigned pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((unsigned short)bits));
    Fp16 half;
    half.bits = pair;
    return half;
  }
#endif
};

// The numbers are those of warptune_dtype.
constexpr int fp8 = 1, bf16 = 2, fp16 = 3, fp32 = 4, fp64 = 5, u8 = 6, i32 = 7, i64 = 8;

// clang-format off
template <int Dtype> struct ElementOf;
template <> struct ElementOf<fp8> { using Type = Fp8; };
template <> struct ElementOf<bf16> { using Type = Bf16; };
template <> struct ElementOf<fp16> { using Type = Fp16; };
template <> struct ElementOf<fp32> { using Type = float; };
template <> struct ElementOf<fp64> { using Type = double; };
template <> struct ElementOf<u8> { using Type = unsigned char; };
template <> struct ElementOf<i32> { using Type = int; };
template <> struct ElementOf<i64> { using Type = int64; };
template <int Dtype> using Element = typename ElementOf<Dtype>::Type;
// clang-format on

// Strides count elements. The last axis is dense, so it has none.
template <class T, int Rank>
struct Tensor {
  T* data;
  int64 stride[Rank - 1];

  template <class... Index>
  __device__ T& operator()(Index... indices) const {
    static_assert(sizeof...(Index) == Rank, "a tensor takes one index for each axis");
    const int64 index[] = {int64(indices)...};
    int64 offset = index[Rank - 1];
#pragma unroll
    for (int axis = 0; axis < Rank - 1; ++axis) offset += index[axis] * stride[axis];
    return data[offset];
  }
};

template <class T>
struct Tensor<T, 1> {
  T* data;
  __device__ T& operator()(int64 index) const { return data[index]; }
};

// Elements that move in one load or store.
template <class T, int Count>
struct alignas(sizeof(T) * Count) Vector {
  T element[Count];
};

struct alignas(64) TensorMap {
  unsigned char opaque[128];
};

// What a reference says of one output element. A kernel may miss `value` by `slack` plus one rounding to the output's
// type. An element that the reference does not assign must be left as it was.
struct Expected {
  double value;
  float slack;
  int assigned;
  __device__ Expected(double value, double slack = 0) : value(value), slack(slack), assigned(1) {}
};

template <class T, class U>
__device__ constexpr auto ceil_div(T count, U step) {
  return (count + step - 1) / step;
}

__device__ inline int64 thread_index() { return blockIdx.x * int64(blockDim.x) + threadIdx.x; }

// The shuffle tells the compiler that all lanes agree.
__device__ inline int warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// The launch's `shared_bytes`, seen as a struct.
template <class T>
__device__ T& dynamic_shared() {
  extern __shared__ __align__(1024) unsigned char dynamic_shared_bytes[];
  return *reinterpret_cast<T*>(dynamic_shared_bytes);
}

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }
