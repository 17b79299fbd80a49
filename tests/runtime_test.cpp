#include <dlfcn.h>
#include <unistd.h>

#include <random>
#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "cache/revalidate.hpp"
#include "runtime/binder.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/precedents.hpp"
#include "runtime/relevant_winners.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/fixtures.hpp"
#include "tuner/neighbours.hpp"

namespace wt::test {
namespace {

using warptune::tensor;

Winner winner_for(const std::string& text, const Gpu& gpu = h100(), const char* parameters = "") {
  const Problem problem = parse_problem(gemm(), text);
  const Values values = problem_values(gemm(), problem, gpu);
  return make_winner(gemm(), gpu, problem, parse_config(gemm(), "decode", parameters, &values)).record;
}

// What a table with these winners launches: the tuned sizes, or "default".
std::string chosen(const Table& table, const std::string& text, const Gpu& gpu = h100(), int misalignment = 0) {
  const Problem problem = parse_problem(gemm(), text);
  Dispatcher dispatcher(table, gemm(), problem.options, gpu);
  Values call = problem_values(gemm(), problem, gpu);
  call[slot::argument(0)] += misalignment;
  const Dispatcher::Kernel& kernel = dispatcher.choose(call).kernel;
  if (kernel.winner == nullptr) return "default " + template_of(gemm(), kernel.config).name;
  return kernel.winner->problem.substr(0, kernel.winner->problem.find(" dtype")) +
         (dispatcher.describe(kernel, call).borrowed != 0 ? " from " + kernel.winner->gpu.name : "");
}

TEST_CASE("dispatch prefers the exact shape and then the same weights") {
  Table table;
  for (const char* text : {"m=1 n=4096 k=4096", "m=16 n=4096 k=4096", "m=64 n=4096 k=4096", "m=24 n=4224 k=4096"}) {
    table.winners.push_back(winner_for(text));
  }
  CHECK(chosen(table, "m=16 n=4096 k=4096") == "m=16 n=4096 k=4096");
  CHECK(chosen(table, "m=12 n=4096 k=4096") == "m=16 n=4096 k=4096");
  CHECK(chosen(table, "m=24 n=4096 k=4096") == "m=64 n=4096 k=4096");
  CHECK(chosen(table, "m=16 n=4096 k=4096 bias=true") == "default decode");
  CHECK(chosen(table, "m=16 n=4096 k=4095") == "default general");
  CHECK(chosen(table, "m=16 n=4096 k=4096", h100(), 2) == "default general");
}

TEST_CASE("for unseen weights the fitted estimate decides and not the size") {
  Table table;
  table.winners = {winner_for("m=16 n=8192 k=2048", h100(), "split_k=1"),
                   winner_for("m=16 n=512 k=4096", h100(), "split_k=8")};
  // The first has as many weights as this, but would keep only 16 SMs busy.
  CHECK(chosen(table, "m=16 n=1024 k=16384") == "m=16 n=512 k=4096");

  table.winners = {winner_for("m=16 n=8000 k=8192", h100(), "stages=4"),
                   winner_for("m=16 n=8192 k=8192", h100(), "stages=5")};
  for (const int slow : {0, 1}) {
    table.winners[slow].time_us = 60;
    table.winners[1 - slow].time_us = 44;
    CHECK(chosen(table, "m=16 n=8100 k=8192") == (slow == 0 ? "m=16 n=8192 k=8192" : "m=16 n=8000 k=8192"));
  }
}

TEST_CASE("another GPU's winners are borrowed only within this GPU's limits") {
  Table table;
  table.winners = {winner_for("m=16 n=4096 k=4096", h100(), "stages=10")};
  Gpu other = h100();
  other.name = "NVIDIA H100 PCIe";
  other.sms = 114;
  CHECK(chosen(table, "m=16 n=4096 k=4096", other) == "m=16 n=4096 k=4096 from NVIDIA H100 80GB HBM3");
  CHECK(chosen(table, "m=16 n=4096 k=4096", gpu_profiles()[0].gpu) == "default general");

  other.shared_bytes = 120 << 10;
  CHECK(chosen(table, "m=16 n=4096 k=4096", other) == "default decode");
}

TEST_CASE("a GPU's own winner hides a similar GPU's only for its own problem") {
  const Gpu h200 = find_profile("h200").value_or(Gpu());
  Gpu slice = h100();
  slice.name += " MIG 1g.10gb";
  slice.sms = 16;
  Table table;
  table.winners = {winner_for("m=4 n=4096 k=4096", slice), winner_for("m=16 n=4096 k=4096"),
                   winner_for("m=64 n=1024 k=8192"), winner_for("m=16 n=4096 k=4096", h200)};
  CHECK(chosen(table, "m=16 n=4096 k=4096", h200) == "m=16 n=4096 k=4096");
  CHECK(chosen(table, "m=12 n=4096 k=4096", h200) == "m=16 n=4096 k=4096");
  CHECK(chosen(table, "m=64 n=1024 k=8192", h200) == "m=64 n=1024 k=8192 from " + h100().name);
  CHECK(chosen(table, "m=60 n=1024 k=8192", h200) == "m=64 n=1024 k=8192 from " + h100().name);
  CHECK(chosen(table, "m=16 n=4096 k=4096") == "m=16 n=4096 k=4096");

  // A GPU of another size lends only to one that has nothing nearer.
  CHECK(chosen(table, "m=4 n=4096 k=4096") == "m=16 n=4096 k=4096");
  CHECK(chosen(table, "m=16 n=4096 k=4096", slice) == "m=4 n=4096 k=4096");
  table.winners.resize(1);
  CHECK(chosen(table, "m=4 n=4096 k=4096") == "m=4 n=4096 k=4096 from " + slice.name);
}

TEST_CASE("an H200 takes its own winners and else the H100's") {
  const Gpu h200 = find_profile("NVIDIA H200").value_or(Gpu());
  Neighbours neighbours(gemm(), h200);
  for (Winner winner :
       {winner_for("m=16 n=4096 k=4096", h100(), "stages=3"), winner_for("m=16 n=4096 k=4096", h200, "stages=4"),
        winner_for("m=12 n=4096 k=4096", h100(), "stages=2")}) {
    winner.origin = Origin::kShipped;
    neighbours.add(winner);
  }
  const auto predict = [&](const char* text) { return neighbours.predict(parse_problem(gemm(), text)); };
  const Winner own = predict("m=16 n=4096 k=4096").record;
  CHECK(own.origin == Origin::kShipped);
  CHECK_THAT(own.config, has("stages=4"));

  const ResolvedWinner borrowed = predict("m=12 n=4096 k=4096");
  CHECK(borrowed.record.origin == Origin::kPredicted);
  CHECK(borrowed.record.gpu == h200);
  CHECK_THAT(borrowed.record.config, has("stages=2"));
  CHECK(neighbours.configs_near(borrowed.problem, 8).at(0) == borrowed.config);
}

TEST_CASE("a hint keeps what tuning chose and takes the new shape's defaults for the rest") {
  Neighbours neighbours(gemm(), h100());
  Winner winner = winner_for("m=8 n=4096 k=4096", h100(), "tile_n=56");
  winner.origin = Origin::kMeasured;
  neighbours.add(winner);
  const Problem larger = parse_problem(gemm(), "m=16 n=4096 k=4096");
  const Values values = problem_values(gemm(), larger, h100());
  CHECK(std::ranges::count(neighbours.configs_near(larger, 8), parse_config(gemm(), "decode", "tile_n=56", &values)) ==
        1);
}

TEST_CASE("lookup answers from a part of the cache what libruntime does from all of it") {
  const Sandbox box;
  box.copy_operation("linear");
  box.run("warptune tune ./linear m=1,8,64,512 n=$(seq -s, 128 128 1024) k=256,512,4096 --gpu h100");
  const Table table = read_table(box.cache());
  const Operation& linear = *table.operations.at("linear");
  for (const Gpu& gpu : {h100(), find_profile("h200").value_or(Gpu())}) {
    const std::string sizes = "m=3,64,9000 n=128,192,2048 k=256,320,8192";
    const Json rows = box.run(fmt::format("warptune lookup linear {} --json --gpu '{}'", sizes, gpu.name)).json();
    auto row = rows.begin();
    for (const Problem& problem : parse_problems(linear, sizes)) {
      Dispatcher dispatcher(table, linear, problem.options, gpu);
      const Winner& winner = *dispatcher.choose(problem_values(linear, problem, gpu)).kernel.winner;
      CHECK(row->at(row->at("match") == "exact" ? "problem" : "tuned_for") == assignments_json(winner.problem));
      CHECK(row++->at("borrowed_from") == (gpu == h100() ? Json() : Json(h100().name)));
    }
  }
}

TEST_CASE("the indexes find every winner that a choice depends on and few others") {
  // With k ignored, many problems share a place.
  const OperationPtr operation = GENERATE(false, true)
                                     ? edited(gemm(), "op.toml", "\nk = { ", "\nk = { lookup = \"ignored\", ")
                                     : load_operation("gemm");
  // With few configs the winners near a call decide, and with many the sample does.
  const std::size_t configs = GENERATE(8, 400);
  std::array gpus{h100(), find_profile("h200").value_or(Gpu()), h100()};
  gpus[2].sms = 60;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto draw = [&](int step) {
    const auto size = [&](int unit, int count) { return unit / step * (1 + random() % (count * step)); };
    return parse_problem(*operation, fmt::format("m={} n={} k={}", size(2, 32), size(256, 40), size(512, 3)));
  };
  const std::vector<Config> space =
      enumerate_configs(*operation, problem_values(*operation, {{32, 4096, 4096}, draw(1).options}, h100()));

  const Sandbox box;
  const Cache cache(box.cache(), Cache::Mode::kWrite);
  cache.write_together([&] {
    cache.put_operation(*operation);
    for (int i = 0; i < 2000; ++i) {
      const Config& config = space[random() % configs * (space.size() / configs)];
      cache.put_winner({.gpu = gpus[i % 5 < 3 ? 0 : i % 5 - 2],
                        .op = operation->name,
                        .problem = problem_text(*operation, draw(1)),
                        .template_name = template_of(*operation, config).name,
                        .config = config_text(*operation, config),
                        .time_us = 2. + static_cast<double>(random() % 20),
                        .revision = operation->revision});
    }
  });
  const Table whole{.winners = cache.winners()};
  for (const Gpu& gpu : gpus) {
    Dispatcher expected(whole, *operation, draw(1).options, gpu);
    for (int trial = 0; trial < (configs == 8 ? 40 : 8); ++trial) {
      const Problem problem = draw(1 + trial % 2);
      const Values call = problem_values(*operation, problem, gpu);
      const Table part{.winners = relevant_winners(cache, *operation, gpu, {problem})};
      Dispatcher found(part, *operation, problem.options, gpu);
      const auto name = [&](Dispatcher& dispatcher) {
        const Winner* winner = dispatcher.choose(call).kernel.winner;
        return winner != nullptr ? fmt::format("{} {} {}", winner->gpu.name, winner->gpu.sms, winner->problem) : "";
      };
      CHECK(name(found) == name(expected));
      CHECK(part.winners.size() < whole.winners.size() * 2 / 3);
    }
  }
}

TEST_CASE("tied timings give one choice in whatever order a process reads them") {
  // Equally near in size, with equal times, on two GPUs that are equally like this one.
  Gpu first = h100();
  Gpu second = h100();
  first.name += " A";
  second.name += " B";
  std::vector<Winner> tied;
  for (const Gpu& gpu : {first, second}) {
    for (const char* text : {"m=16 n=2048 k=4096", "m=16 n=4096 k=2048", "m=8 n=4096 k=2048"}) {
      tied.push_back(winner_for(text, gpu));
      tied.back().time_us = 10;
    }
  }
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::set<std::string> choices;
  for (int process = 0; process < 8; ++process) {
    std::ranges::shuffle(tied, random);
    const Table table{.winners = tied};
    choices.insert(chosen(table, "m=16 n=4096 k=4096") + chosen(table, "m=8 n=4096 k=2048"));
  }
  CHECK(choices.size() == 1);
}

TEST_CASE("opening and preparing leave the driver alone so that a process may fork") {
  const Sandbox box;
  box.copy_operation("axpy");
  box.run("warptune tune ./axpy n=8 --gpu h100");
  CHECK(status_of(in_child([&] {
          const bool was_loaded = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr;
          static_cast<void>(warptune::Table(box.cache()).prepare("axpy"));  // with no driver, starting it would throw
          if (!was_loaded && dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr) _exit(2);
        })) == 0);
}

TEST_CASE("choosing among planned kernels allocates nothing") {
  Table table;
  table.winners = {winner_for("m=64 n=4096 k=4096")};
  const Problem problem = parse_problem(gemm(), "m=64 n=4096 k=4096");
  Dispatcher dispatcher(table, gemm(), problem.options, h100());
  Values call = problem_values(gemm(), problem, h100());
  dispatcher.choose(call);
  const std::size_t before = allocations_so_far();
  for (call[slot::dimension(0)] = 33; call[slot::dimension(0)] < 64; ++call[slot::dimension(0)])
    dispatcher.choose(call);
  CHECK(allocations_so_far() == before);
}

TEST_CASE("the memo keeps colliding hashes apart and forgets the oldest") {
  Memo<int> memo;
  std::array<int, 8> values{};
  for (std::uint64_t i = 0; i < values.size(); ++i) memo.remember((i + 1) << 32, &values[i]);
  CHECK(memo.find(std::uint64_t{1} << 32) == nullptr);
  for (std::uint64_t i = 1; i < values.size(); ++i) CHECK(memo.find((i + 1) << 32) == &values[i]);
}

TEST_CASE("a bad argument is named before any launch") {
  const warptune::Operation op = warptune::Table().prepare("gemm", "dtype=bf16");
  alignas(16) static std::array<char, 64> memory{};
  const char* p = memory.data();
  const auto x = tensor("x", p, WARPTUNE_BF16, {2, 8});
  const auto w = tensor("w", p + 16, WARPTUNE_BF16, {4, 8});
  const auto y = tensor("y", p + 32, WARPTUNE_BF16, {2, 4});
  const auto launch = [&](std::initializer_list<warptune::Argument> arguments) { op.launch(arguments, nullptr); };
  CHECK_THROWS_WITH(launch({x, w}), has("needs the argument y"));
  CHECK_THROWS_WITH(launch({x, w, y, y}), "y is given twice");
  CHECK_THROWS_WITH(launch({x, w, y, tensor("bias", p, WARPTUNE_BF16, {4})}),
                    has("bias=false") && has("no argument \"bias\""));
  CHECK_THROWS_WITH(launch({y, x, tensor("w", p, WARPTUNE_FP16, {4, 8})}), "w must be bf16, not fp16");
  CHECK_THROWS_WITH(launch({x, tensor("w", p, WARPTUNE_BF16, {4, 9}), y}), "w has k = 9, but x has k = 8");
  CHECK_THROWS_WITH(launch({tensor("x", p, WARPTUNE_BF16, {-2, 8}), w, y}), has("x has m = -2"));
  CHECK_THROWS_WITH(launch({tensor("x", p, WARPTUNE_BF16, {16}), w, y}), "x must have 2 axes, not 1");
  CHECK_THROWS_WITH(launch({tensor("x", nullptr, WARPTUNE_BF16, {2, 8}), w, y}), "x is a null pointer");
  CHECK_THROWS_WITH(launch({tensor("x", p + 1, WARPTUNE_BF16, {2, 8}), w, y}), has("x is not aligned"));
  CHECK_THROWS_WITH(launch({x, tensor("w", p, WARPTUNE_BF16, {4, 8}, {1, 4}), y}),
                    has("last axis of w must have stride 1"));
  CHECK_THROWS_WITH(launch({x, w, tensor("y", p, WARPTUNE_BF16, {2, 4}, {3, 1})}), has("axis 0 of y has stride 3"));
}

TEST_CASE("computed axes are checked and may be left out where they are 1") {
  const OperationPtr shuffle = load_operation("tests/ops/shuffle");
  alignas(16) static std::array<char, 64> memory{};
  const char* p = memory.data();
  const auto bind = [&](const char* options, const warptune::Argument& scale,
                        std::vector<warptune::Argument> more = {}) {
    more.insert(more.end(),
                {tensor("x", p, WARPTUNE_FP32, {2, 3, 60, 20}), scale, tensor("order", p, WARPTUNE_I32, {60}),
                 tensor("y", p, WARPTUNE_FP32, {2, 3, 60, 20}), tensor("used_map", p, WARPTUNE_I32, {})});
    Values call;
    Binder(*shuffle, parse_options(*shuffle, options)).bind(more, call);
    return call;
  };
  const auto scale = [&](std::initializer_list<std::int64_t> shape) {
    return tensor("scale", p, WARPTUNE_FP32, shape);
  };
  for (const auto& one : {scale({}), scale({1}), scale({1, 1})}) CHECK_NOTHROW(bind("", one));
  CHECK(bind("scales=row", tensor("scale", p, WARPTUNE_FP32, {60}, {7}))[slot::stride(2, 0)] == 7);
  CHECK(bind("scales=block", scale({60, 2}))[slot::stride(2, 0)] == 2);
  CHECK_THROWS_WITH(bind("", scale({60})), "axis 0 of scale must have size 1, not 60");
  CHECK_THROWS_WITH(bind("", warptune::number("scale", 2)), "scale must be a tensor, not a number");
  CHECK_THROWS_WITH(bind("scales=row", scale({})), "scale must have 2 axes, not 0");
  CHECK_THROWS_WITH(bind("scales=block", scale({60})), "axis 1 of scale must have size 2, not 1");

  const auto z = tensor("z", p, WARPTUNE_FP32, {3, 60, 20});
  CHECK(bind("", scale({}))[slot::dimension(4)] == 0);
  CHECK(bind("add=true", scale({}), {z, warptune::number("repeats", 5)})[slot::dimension(4)] == 5);
  CHECK_THROWS_WITH(bind("add=true", scale({}), {z}), "the default has repeats = 60, outside 0 to 50");
  CHECK_THROWS_WITH(bind("", scale({}), {tensor("repeats", p, WARPTUNE_I32, {})}), has("must be a number"));
}

TEST_CASE("a precedent binds only what the binder accepts and to the same slots") {
  const OperationPtr shuffle = load_operation("tests/ops/shuffle");
  const Binder binder(*shuffle, parse_options(*shuffle, "add=true"));
  alignas(256) static std::array<char, 1024> memory{};
  const char* p = memory.data();
  const std::vector first{tensor("x", p, WARPTUNE_FP32, {2, 3, 60, 20}),
                          tensor("scale", p, WARPTUNE_FP32, {}),
                          warptune::number("repeats", 5),
                          tensor("order", p, WARPTUNE_I32, {60}),
                          tensor("z", p, WARPTUNE_FP32, {3, 60, 20}),
                          tensor("y", p, WARPTUNE_FP32, {2, 3, 60, 20}),
                          tensor("used_map", p, WARPTUNE_I32, {}),
                          tensor("scratch", p, WARPTUNE_U8, {512})};
  Precedents precedents(*shuffle);
  Values bound{};
  binder.bind(first, bound);
  const std::size_t allocations = allocations_so_far();
  precedents.add(first, bound);
  CHECK(allocations_so_far() == allocations);

  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int hits = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector arguments = first;
    warptune::Argument& changed = arguments[random() % arguments.size()];
    const int step = static_cast<int>(random() % 9) - 2;
    switch (random() % 9) {
      case 0: changed.data = step < 0 ? nullptr : p + (4 << step); break;
      case 1: changed.data = p + step + 2; break;
      case 2: changed.name = step < 0 ? nullptr : first[step].name; break;
      case 3: changed.dtype += step; break;
      case 4: changed.rank += step; break;
      case 5: changed.shape[random() % 4] += step; break;
      case 6: changed.strides[random() % 4] += step; break;
      case 7: changed.number += step; break;
      default: arguments.pop_back();
    }
    Values quick{};
    if (!precedents.bind(arguments, quick)) continue;
    ++hits;
    Values full{};
    REQUIRE_NOTHROW(binder.bind(arguments, full));
    REQUIRE(quick == full);
  }
  CHECK(hits > 500);
}

TEST_CASE("the C boundary turns mistakes into statuses") {
  warptune_table* table = nullptr;
  CHECK(warptune_open("/nonexistent/table.db", &table) == WARPTUNE_STORAGE_ERROR);
  CHECK_THAT(warptune_last_error(), has("/nonexistent/table.db"));
  CHECK(warptune_open(nullptr, nullptr) == WARPTUNE_BAD_INPUT);
  CHECK(warptune_launch(nullptr, nullptr, 0, nullptr) == WARPTUNE_BAD_INPUT);
  CHECK_THROWS_WITH(warptune::Table().prepare("gemm", "m=4"), has("m is a dimension"));
  CHECK_THROWS_WITH(warptune::Table().prepare("gem"), has("unknown operation \"gem\""));
}

TEST_CASE("the nearest winner is passed over where half of its blocks would have no rows") {
  const auto problem = [](int m) { return parse_problem(gemm(), "n=8192 k=8192 m=" + std::to_string(m)); };
  const auto entry = [&](int m, const char* config, std::uint32_t id) {
    const Values values = problem_values(gemm(), problem(m), h100());
    return Selector::Entry{problem(m).dimensions, parse_config(gemm(), "persistent", config, &values), 0, id};
  };
  const Selector selector(gemm(), {entry(128, "tile_m=64 tile_n=128", 0), entry(512, "tile_m=256 tile_n=128", 1)});
  for (const auto& [m, id] : {std::pair(200, 0U), std::pair(400, 1U)}) {
    Values values = problem_values(gemm(), problem(m), h100());
    CHECK(selector.select(values)->id == id);
  }

  Selector::Entry other_weights = entry(256, "tile_m=128 tile_n=128", 2);
  other_weights.dimensions[2] = 4096;
  const Selector wider(gemm(), {entry(512, "tile_m=256 tile_n=128", 1), other_weights});
  for (const auto& [m, id] : {std::pair(200, 2U), std::pair(400, 1U)}) {
    Values values = problem_values(gemm(), problem(m), h100());
    CHECK(wider.select(values)->id == id);
  }
}

TEST_CASE("estimates choose the default template and overrule a distant winner") {
  // The second template's time grows more slowly.
  const OperationPtr operation = edited(*load_operation("tests/ops/axpy"), "op.toml", "[templates.axpy]", R"(
      [templates.small]
      source = "axpy.cu"
      kernel = "axpy"
      grid = ["n"]
      block = [1]
      estimate_ns = "10 * n"
      [templates.axpy]
      estimate_ns = "1000 + n")");
  const auto values_for = [&](int n) { return problem_values(*operation, {{n}, {}}, h100()); };
  const auto default_for = [&](int n) {
    Values values = values_for(n);
    return default_config(*operation, values);
  };
  CHECK(default_for(100).template_index == 0);
  CHECK(default_for(200).template_index == 1);

  const Selector selector(*operation, {{{100}, default_for(100), 0, 0}, {{10'000'000}, default_for(200), 0, 1}});
  for (const auto& [n, id] : {std::pair(120, 0U), std::pair(1000, 1U)}) {
    Values values = values_for(n);
    CHECK(selector.select(values)->id == id);
  }

  Neighbours neighbours(*operation, h100());
  Winner measured = make_winner(*operation, h100(), {{100}, {}}, default_for(100)).record;
  measured.origin = Origin::kMeasured;
  neighbours.add(measured);
  CHECK(neighbours.predict({{105}, {}}).config.template_index == 0);
  CHECK(neighbours.predict({{120}, {}}).config.template_index == 1);
}

}  // namespace
}  // namespace wt::test
