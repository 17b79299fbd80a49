extern "C" __global__ void sum_parts(const Arguments args) {
  int64 sum = 0;
  for (int64 column = threadIdx.x; column < args.used; column += parts) sum += args.x(blockIdx.x, column);
  static_cast<int64*>(args.scratch)[thread_index()] = sum;
}

extern "C" __global__ void sum_rows(const Arguments args) {
  int64 sum = 0;
  for (int part = 0; part < parts; ++part) sum += static_cast<const int64*>(args.scratch)[blockIdx.x * parts + part];
  args.y(blockIdx.x) = sum;
}
