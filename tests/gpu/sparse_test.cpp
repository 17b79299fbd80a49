#include <random>

#include "base/error.hpp"
#include "tests/support/trials.hpp"

namespace wt::test {
namespace {

// Puts entries out of range, runs of them and repeats into the list.
OperationPtr with_untidy_list(const std::string& name) {
  return edited(*load_operation(name), "expect.cuh", "  if (slot < args.selected)", R"(
      const int64 untidy[] = {-1, count, 0x7fffffff, -0x80000000ll, 0, count - 1};
      if (slot < args.selected && slot / 16 % 5 == 3) args.indices(slot) = -1;
      else if (slot < args.selected && slot % 48 < 20 && slot % 3 == 1) args.indices(slot) = untidy[slot / 3 % 6];
      else if (slot < args.selected))");
}

// Every fourth is unaligned, and so left to the general template.
std::vector<Trial> random_trials(const std::function<std::string(const std::function<int(int)>&)>& sizes) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % most) + 1; };
  std::vector<Trial> trials(8);
  for (int i = 0; i < 8; ++i) {
    trials[i] = {
        fmt::format("m={} dtype={} bias={} {}", up_to(i % 2 ? 300 : 20), i % 3 ? "fp16" : "bf16", i < 5, sizes(up_to)),
        {.offset = i % 4 == 3 ? 1 : 0, .row_padding = i % 3 * 8, .rotates = false}};
  }
  return trials;
}

TEST_CASE("sparse_mlp is right on the way up with an untidy list", "[gpu]") {
  Rig rig;
  auto trials = random_trials([](const auto& up_to) {
    const std::array activations{"none", "relu", "gelu", "gelu_tanh"};
    return fmt::format("hidden={} neurons={} selected={} activation={}", 8 * up_to(400), up_to(900), up_to(700),
                       activations[up_to(4) - 1]);
  });
  for (const char* sizes :
       {"m=0 hidden=8 neurons=9 selected=5", "m=3 hidden=0 neurons=9 selected=5", "m=3 hidden=8 neurons=0 selected=5",
        "m=3 hidden=8 neurons=9 selected=0", "m=7 hidden=133 neurons=99 selected=71"}) {
    trials.push_back({fmt::format("{} bias=true", sizes)});
  }
  check_trials(rig, *with_untidy_list("sparse_mlp"), trials, 3);
}

TEST_CASE("sparse_mlp is right on the way down with an untidy list", "[gpu]") {
  Rig rig;
  auto trials = random_trials([](const auto& up_to) {
    return fmt::format("half=down hidden={} neurons={} selected={}", 8 * up_to(90), up_to(9000), 8 * up_to(900));
  });
  for (const char* sizes : {"m=3 hidden=8 neurons=0 selected=8", "m=3 hidden=8 neurons=9 selected=0",
                            "m=7 hidden=133 neurons=99 selected=71"}) {
    trials.push_back({fmt::format("{} half=down bias=true", sizes)});
  }
  trials.push_back({"m=9 hidden=72 neurons=999 selected=133 half=down"});
  check_trials(rig, *with_untidy_list("sparse_mlp"), trials, 3);
}

TEST_CASE("the sparse projections are right with an untidy list", "[gpu]") {
  Rig rig;
  const std::string name = GENERATE("sparse_qkv_projection", "sparse_out_projection");
  auto trials = random_trials([&](const auto& up_to) {
    const std::array dims{8, 64, 80, 128, 256};
    return fmt::format("hidden={} heads={} dim={} selected={} {}", 8 * up_to(120), up_to(40), dims[up_to(5) - 1],
                       up_to(70), name == "sparse_qkv_projection" && up_to(3) > 1 ? "row_lists=true" : "");
  });
  for (const char* sizes : {"hidden=0 heads=3 dim=8 selected=2", "hidden=8 heads=0 dim=8 selected=2",
                            "hidden=8 heads=3 dim=0 selected=2", "hidden=8 heads=3 dim=8 selected=0",
                            "hidden=133 heads=7 dim=8 selected=5", "hidden=136 heads=8 dim=37 selected=5"}) {
    trials.push_back({fmt::format("m=5 {} bias=true", sizes)});
  }
  check_trials(rig, *with_untidy_list(name), trials, 3);
}

}  // namespace
}  // namespace wt::test
