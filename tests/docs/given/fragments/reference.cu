#include "inputs.inc"

extern "C" __global__ void reference(const Arguments args) {
  const int64 i = thread_index();
  const double value = args.order(i), slack = 0;
#include "expected.inc"
}
