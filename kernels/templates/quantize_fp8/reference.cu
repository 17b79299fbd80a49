// One block for each scale.
extern "C" __global__ void reference(const Arguments args) {
  const int64 per_row = scales == block ? ceil_div(args.k, 128) : 1;
  const int64 top = blockIdx.x / per_row, left = blockIdx.x % per_row * 128;
  const int64 height = scales == tensor ? args.m : 1, width = scales == block ? min(args.k - left, 128ll) : args.k;

  __shared__ unsigned largest;  // the bits of a float, which order as the magnitudes do
  largest = 0;
  __syncthreads();
  unsigned own = 0;
  for (int64 i = threadIdx.x; i < height * width; i += blockDim.x)
    own = max(own, __float_as_uint(fabsf(args.x(top + i / width, left + i % width))));
  atomicMax(&largest, own);
  __syncthreads();

  const float scale = fmaxf(__uint_as_float(largest) / 448, 0x1p-126f);
  if (threadIdx.x == 0) args.expected_scale(top, left / 128) = scale;
  for (int64 i = threadIdx.x; i < height * width; i += blockDim.x) {
    const int64 line = top + i / width, column = left + i % width;
    args.expected_y(line, column) = float(Fp8(args.x(line, column) / scale));
  }
}
