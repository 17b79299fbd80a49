// What both templates do with a token.
#pragma once

#include "common/pack.cuh"
#include "common/routing.cuh"

using T = Element<dtype>;
using Input = Pack<T>;
using Output = Pack<Element<out>, Input::kCount>;

__device__ inline Output converted(const Input& pack, float factor) {
  if constexpr (scales == none && sizeof(Input) == sizeof(Output)) {
    Output same;
    memcpy(&same, &pack, sizeof(same));
    return same;
  }
  return Output::of([&](int i) { return scales == none ? pack[i] : pack[i] * factor; });
}

constexpr int kLineElements = 128 / sizeof(T);

// The token's indices and scale come with its first line.
__device__ inline void prefetch_line(const Arguments& args, int64 t, int column) {
  if (t >= args.tokens || column >= args.hidden) return;
  prefetch_to_l2(&args.x(t, column));
  if (column != 0) return;
  Route::prefetch(args, t);
  if (scales == token) prefetch_to_l2(&args.scale(t));
}

// `team` threads share the work, and this is the one of rank `rank`.
__device__ inline void prefetch_tokens(const Arguments& args, int64 first, unsigned count, unsigned rank,
                                       unsigned team) {
  const unsigned row_lines = ceil_div(unsigned(args.hidden), kLineElements);
#pragma unroll 1
  for (unsigned line = rank; line < count * row_lines; line += team)
    prefetch_line(args, first + line / row_lines, line % row_lines * kLineElements);
}
