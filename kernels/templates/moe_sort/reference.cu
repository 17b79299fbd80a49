#include "common/random.cuh"

// Low experts are the more popular, and a few slots are padding.
extern "C" __global__ void inputs(Inputs args) {
  const int64 slot = thread_index();
  if (slot >= args.tokens * args.topk) return;
  const float draw = random_uniform(1, slot);
  args.expert_ids(slot / args.topk, slot % args.topk) = slot % 61 == 7   ? -1
                                                        : slot % 61 == 8 ? args.experts
                                                                         : int64(draw * sqrtf(draw) * args.experts);
}

// One thread for each offset. It counts the slots of lower experts, and then numbers those of its own.
extern "C" __global__ void reference(const Arguments args) {
  const int64 expert = thread_index();
  if (expert > args.experts) return;
  const auto for_each_slot = [&](auto action) {
    for (int64 t = 0; t < args.tokens; ++t) {
      for (int64 j = 0; j < args.topk; ++j) action(args.expert_ids(t, j), args.expected_src2dst(t, j));
    }
  };
  int64 row = 0;
  for_each_slot([&](int64 id, Expected&) { row += 0 <= id && id < expert; });
  args.expected_offsets(expert) = row;
  for_each_slot([&](int64 id, Expected& destination) {
    if (expert < args.experts && id == expert) destination = row++;
    if (expert == args.experts && (id < 0 || id >= args.experts)) destination = -1;
  });
}
