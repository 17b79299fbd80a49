#include "common/random.cuh"
#include "expect.cuh"

// Routers are uneven. Sizes here are log-normal, and the largest of 64 groups has about three times the mean.
extern "C" __global__ void inputs(Inputs args) {
  const auto share = [](int group) { return even_groups ? 1 : exp(0.5 * random_normal(1, group)); };
  double all = 0, before = 0;
  for (int group = 0; group < args.groups; ++group) all += share(group);
  for (int group = 0; group < args.groups; before += share(group++))
    args.offsets(group) = llrint(before / all * args.m);
  args.offsets(args.groups) = args.m;
}
