// A five-point stencil. Each thread takes a strip of `rows` rows, so the rows above and below a point are already in
// its registers. The points to the left and right are a neighbouring thread's, and come from the L1 cache.
constexpr int kTileWidth = 4 * threads_x;
constexpr int kTileHeight = rows * threads_y;

template <int Width>
__device__ void update_strip(const Arguments& args, int top, int left) {
  using Part = Vector<float, Width>;
  const int height = args.height, width = args.width;
  if (top >= height || left >= width) return;
  const auto x_row = [&](int row) { return &args.x(min(max(row, 0), height - 1), 0); };

  // All loads come first: the compiler cannot move one above a store that may alias it.
  Part strip[rows + 2];
  float before[rows], after[rows];
#pragma unroll
  for (int i = 0; i < rows + 2; ++i) strip[i] = *reinterpret_cast<const Part*>(x_row(top + i - 1) + left);
#pragma unroll
  for (int i = 0; i < rows; ++i) {
    before[i] = x_row(top + i)[max(left - 1, 0)];
    after[i] = x_row(top + i)[min(left + Width, width - 1)];
  }

#pragma unroll
  for (int i = 0; i < rows; ++i) {
    const float *above = strip[i].element, *here = strip[i + 1].element, *below = strip[i + 2].element;
    Part result;
#pragma unroll
    for (int j = 0; j < Width; ++j) {
      const float across = (j > 0 ? here[j - 1] : before[i]) + (j + 1 < Width ? here[j + 1] : after[i]);
      result.element[j] = args.center * here[j] + args.side * (across + (above[j] + below[j]));
    }
    if (top + i < height) *reinterpret_cast<Part*>(&args.y(top + i, left)) = result;
  }
}

__device__ bool rows_are_whole_vectors(const Arguments& args) {
  const uint64 lengths = args.width | args.x.stride[0] | args.y.stride[0];
  return (uint64(args.x.data) | uint64(args.y.data)) % sizeof(Vector<float, 4>) == 0 && lengths % 4 == 0;
}

extern "C" __global__ void __launch_bounds__(threads_x* threads_y) stencil(const Arguments args) {
  const unsigned tiles_across = ceil_div(args.width, kTileWidth);
  const int top = blockIdx.x / tiles_across * kTileHeight + threadIdx.y * rows;
  const int left = blockIdx.x % tiles_across * kTileWidth;
  if (rows_are_whole_vectors(args)) {
    update_strip<4>(args, top, left + 4 * threadIdx.x);
  } else {
    // Neighbouring threads still take neighbouring points, so that a warp's accesses coalesce.
    for (int part = 0; part < 4; ++part) update_strip<1>(args, top, left + part * threads_x + threadIdx.x);
  }
}
