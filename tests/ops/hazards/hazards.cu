__device__ void twice(const Arguments& args) {
  const int64 i = thread_index();
  if (i < args.n) args.y(i) = 2 * args.x(i);
}

extern "C" __global__ void sound(const Arguments args) { twice(args); }

extern "C" __global__ void starts_early(const Arguments args) { twice(args); }

extern "C" __global__ void reads_past_end(const Arguments args) {
  volatile __shared__ float unused[64];
  unused[threadIdx.x] = args.x(args.n + 3);
  twice(args);
}

extern "C" __global__ void races(const Arguments args) {
  volatile __shared__ float unused[64];
  unused[threadIdx.x] = 0;
  unused[threadIdx.x] = unused[63 - threadIdx.x];
  twice(args);
}

extern "C" __global__ void syncs_outside_mask(const Arguments args) {
  const unsigned mask = __ballot_sync(~0u, threadIdx.x % 32 < 16);
  if (threadIdx.x % 32 <= 16) __syncwarp(mask);
  twice(args);
}
