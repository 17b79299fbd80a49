#include "base/error.hpp"
#include "kernels/sources.hpp"
#include "tests/support/trials.hpp"

namespace wt::test {
namespace {

const Operation& attention() {
  static const OperationPtr operation = load_operation("decode_attention");
  return *operation;
}

// Lengths from below 0 to past the capacity, and indices of which some are out of range.
OperationPtr with_awkward_indices() {
  OperationPtr operation = edited(attention(), "inputs.cuh", "  const bool is_paired",
                                  "constexpr int kLengths[] = {0, 1, 17, 4097, -3, 16, 0, 1 << 30, 15};"
                                  "return kLengths[sequence % 9]; const bool is_paired");
  operation = edited(*operation, "inputs.cuh", "return index < args.pages",
                     "return index % 5 == 3 ? args.pages : index < args.pages");
  return edited(*operation, "inputs.cuh", "random_permutation(3 + sequence, entry, args.kv_heads)",
                "random_below(3 + sequence, entry, args.kv_heads + 2) - 1");
}

TEST_CASE("decode_attention is right for every group and head size", "[gpu]") {
  Rig rig;
  std::vector<Trial> trials;
  for (const char* options : {"dim=64 dtype=fp16", "dim=128", "dim=256"}) {
    for (const char* sizes :
         {"batch=1 seq=9000 heads=71 kv_heads=1", "batch=3 seq=333 heads=5 kv_heads=5",
          "batch=70 seq=50 heads=28 kv_heads=4", "batch=300 seq=9 heads=24 kv_heads=2",
          "batch=0 seq=9 heads=4 kv_heads=2", "batch=2 seq=0 heads=4 kv_heads=2", "batch=2 seq=9 heads=0 kv_heads=0"}) {
      trials.push_back({fmt::format("{} {}", sizes, options)});
    }
  }
  check_trials(rig, attention(), trials, 4);
}

TEST_CASE("decode_attention takes awkward lengths and indices with any alignment", "[gpu]") {
  Rig rig;
  std::vector<Trial> trials;
  for (const char* problem : {"batch=4 capacity=4100 head_list=true selected=2 append=true",
                              "batch=1 capacity=4100 head_list=true selected=2 append=true",
                              "batch=9 capacity=4100 head_list=true selected=0 append=true",
                              "batch=40 capacity=4100 head_list=true selected=5 append=true paged=true",
                              "batch=9 capacity=4100 head_list=true selected=3 append=true paged=true page_size=7",
                              "batch=9 capacity=4100 head_list=true selected=3 append=true paged=true page_size=1"}) {
    for (const Placement placement : {Placement{.rotates = false}, Placement{.row_padding = 8, .rotates = false},
                                      Placement{.offset = 1, .row_padding = 1, .rotates = false}}) {
      trials.push_back({fmt::format("seq=1000 heads=6 kv_heads=3 {}", problem), placement});
    }
  }
  for (const int capacity : {4100, 250}) {  // whole_tiles, with and without room for longer sequences
    trials.push_back(
        {fmt::format("batch=300 seq=100 heads=6 kv_heads=3 capacity={} paged=true append=true", capacity)});
  }
  check_trials(rig, *with_awkward_indices(), trials, 6);
}

TEST_CASE("decode_attention is accurate with peaked scores and with values of one sign", "[gpu]") {
  Rig rig;
  const std::vector<Trial> trials{{"batch=1 seq=131072 heads=2 kv_heads=1 dtype=fp16"},
                                  {"batch=2 seq=1000 heads=2 kv_heads=1 dtype=bf16"}};
  check_trials(rig, *edited(attention(), "op.toml", "example = 0.1", "example = -3.0"), trials, 3);
  check_trials(rig, *edited(attention(), "op.toml", "v = { dtype", "v = { uniform = [0.0, 60000.0], dtype"), trials, 3);
}

TEST_CASE("the tolerance rejects one dropped tile of keys and one spoiled element", "[gpu]") {
  Rig rig;
  const auto bench =
      rig.bench(attention(), std::string("batch=1 seq=131072 heads=8 kv_heads=1 dtype=") + GENERATE("bf16", "fp16"));
  Values values = bench->call(0);
  const Config config = parse_config(attention(), "per_sequence", "split=1", &values);
  CHECK(bench->verify(rig.launcher(attention(), config, values)).empty());

  const auto dropped = edited(attention(), "tile_stream.cuh", "if (kv_head_ == kPadding",
                              "if (token_ / 16 == 7 || kv_head_ == kPadding");
  CHECK_THAT(bench->verify(rig.launcher(*dropped, config, values)), has("are wrong"));
  const auto spoiled = edited(attention(), "partial.cuh", "    if (lane == 0) store",
                              "if (query + index == 0) total.sums.x += total.weight / 1024; if (lane == 0) store");
  CHECK_THAT(bench->verify(rig.launcher(*spoiled, config, values)), has("1 of 1024 elements"));
}

}  // namespace
}  // namespace wt::test
