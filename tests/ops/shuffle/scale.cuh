__device__ inline float scale_at(const Arguments& args, int at, int column) {
  return args.scale(scales == tensor ? 0 : at, scales == block ? column / 16 : 0);
}
