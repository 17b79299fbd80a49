extern "C" __global__ void copy(const Arguments args) { args.y(blockIdx.x) = float(args.order(blockIdx.x)); }
