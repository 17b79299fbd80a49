#include <future>
#include <set>
#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "runtime/binder.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/precedents.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/rig.hpp"

namespace wt::test {
namespace {

// A table with winners for two sizes of M.
struct Deployed {
  Sandbox box;
  Rig rig;
  std::string path = build_table();
  warptune::Operation prepared = warptune::Table(path).prepare("gemm", "dtype=bf16");

  [[nodiscard]] std::string build_table() const {
    box.run_with_gpu(
        "warptune tune gemm m=4,64 n=1024 k=2048 --budget 1 --no-shipped --no-baseline && warptune export -o table.db");
    return box.path("table.db");
  }
};

Launcher through(const warptune::Operation& prepared, const Workbench& bench) {
  return [&](const Values& call, CUstream stream) {
    const auto arguments = bench.arguments(call);
    prepared.launch(arguments.data(), arguments.size(), stream);
  };
}

Launcher replaying(const Graph& graph, int times) {
  return [&graph, times](const Values& /*call*/, CUstream stream) {
    for (int i = 0; i < times; ++i) WT_CUDA(cuGraphLaunch(graph.get(), stream));
  };
}

warptune_match match_of(const warptune::Operation& prepared, const Workbench& bench) {
  const auto arguments = bench.arguments(bench.call(0));
  return prepared.select(arguments.data(), arguments.size()).match;
}

TEST_CASE("every kind of match gives the right result", "[gpu]") {
  require_gpu();
  Deployed deployed;
  const auto check = [&](const char* problem, Placement placement, const warptune::Operation& prepared) {
    const auto bench = deployed.rig.bench(gemm(), problem, placement);
    CHECK(bench->verify(through(prepared, *bench)).empty());
    return match_of(prepared, *bench);
  };
  const Placement dense{.rotates = false};
  CHECK(check("m=4 n=1024 k=2048", dense, deployed.prepared) == WARPTUNE_MATCH_EXACT);
  CHECK(check("m=24 n=1024 k=2048", dense, deployed.prepared) == WARPTUNE_MATCH_NEARBY);
  CHECK(check("m=300 n=72 k=64", dense, deployed.prepared) == WARPTUNE_MATCH_NEARBY);
  check("m=4 n=1024 k=2048", {.offset = 1, .rotates = false}, deployed.prepared);
  // The same sizes as the kernel's first call, at other addresses and then with other strides.
  CHECK(check("m=4 n=1024 k=2048", {.offset = 64, .rotates = false}, deployed.prepared) == WARPTUNE_MATCH_EXACT);
  CHECK(check("m=4 n=1024 k=2048", {.row_padding = 8, .rotates = false}, deployed.prepared) == WARPTUNE_MATCH_EXACT);
  check("m=0 n=1024 k=2048", dense, deployed.prepared);
  check("m=4 n=1024 k=133", dense, deployed.prepared);
  CHECK(check("m=4 n=1024 k=2048 dtype=fp16", dense, warptune::Table(deployed.path).prepare("gemm", "dtype=fp16")) ==
        WARPTUNE_MATCH_DEFAULT);
}

TEST_CASE("the first call may come in a capture and the graph outlives its table", "[gpu]") {
  require_gpu();
  Deployed deployed;
  const std::string dtype = GENERATE("dtype=bf16", "dtype=fp16");  // a stored cubin, and one that is compiled
  const auto small = deployed.rig.bench(gemm(), "m=4 n=1024 k=2048 " + dtype);
  const auto large = deployed.rig.bench(gemm(), "m=200 n=4096 k=2048 " + dtype);
  Graph graph;
  {
    const warptune::Operation prepared = warptune::Table(deployed.path).prepare("gemm", dtype);
    graph =
        capture_graph(deployed.rig.stream(), [&] { through(prepared, *small)(small->call(0), deployed.rig.stream()); });
    CHECK(large->verify(through(prepared, *large)).empty());
  }
  CHECK(small->verify(replaying(graph, 1000)).empty());
}

TEST_CASE("threads with no context launch on their own streams while the table is reloaded", "[gpu]") {
  require_gpu();
  Deployed deployed;
  // Each launch has rows of its own, so that no other can make up for it. Pairs of threads share a kernel and its
  // sizes.
  constexpr int kLaunches = 500;
  std::vector<std::unique_ptr<Workbench>> benches;
  for (const int m : {4, 4, 20, 20})
    benches.push_back(deployed.rig.bench(gemm(), fmt::format("m={} n=1024 k=2048", m * kLaunches), {.rotates = false}));

  // Each check runs inside the previous one, so all outputs are poisoned before the threads start.
  std::function<void(std::size_t)> check = [&](std::size_t depth) {
    if (depth < benches.size()) {
      CHECK(benches[depth]->verify([&](const Values&, CUstream) { check(depth + 1); }).empty());
      return;
    }
    WT_CUDA(cuStreamSynchronize(deployed.rig.stream()));
    std::vector<Stream> streams;
    std::vector<std::future<void>> threads;
    threads.reserve(benches.size());
    for (const auto& bench : benches) {
      threads.push_back(std::async(std::launch::async, [&, stream = streams.emplace_back(make_stream()).get()] {
        for (int i = 0; i < kLaunches; ++i) {
          auto arguments = bench->arguments(bench->call(0));
          for (warptune_argument* rows : {&arguments.at(0), &arguments.at(2)}) {
            rows->shape[0] /= kLaunches;
            rows->data = static_cast<const std::uint16_t*>(rows->data) + i * rows->shape[0] * rows->strides[0];
          }
          (i % 100 == 99 ? warptune::Table(deployed.path).prepare("gemm") : deployed.prepared)
              .launch(arguments.data(), arguments.size(), stream);
        }
        WT_CUDA(cuStreamSynchronize(stream));
      }));
    }
    for (auto& thread : threads) thread.get();
  };
  check(0);
}

// The part of a launch that takes no lock. It needs no GPU, so that TSan sees it on any machine.
TEST_CASE("threads that bind and choose at once get what one thread gets") {
  const Table table;
  const Options options = parse_options(gemm(), "");
  const Binder binder(gemm(), options);
  const auto configs_of = [&](Precedents& precedents, Dispatcher& dispatcher) {
    alignas(16) static const std::array<char, 48> memory{};
    std::vector<Config> configs;
    for (std::int64_t m = 1; m < 3000; m += 7) {
      const std::array arguments{warptune::tensor("x", &memory[m % 3 == 0 ? 2 : 0], WARPTUNE_BF16, {m, 512}),
                                 warptune::tensor("w", &memory[16], WARPTUNE_BF16, {1024, 512}),
                                 warptune::tensor("y", &memory[32], WARPTUNE_BF16, {m, 1024})};
      Values call{};
      if (!precedents.bind(arguments, call)) {
        binder.bind(arguments, call);
        precedents.add(arguments, call);
      }
      configs.push_back(dispatcher.choose(call).kernel.config);
    }
    return configs;
  };
  const auto with_threads = [&](std::size_t count) {
    Precedents precedents(gemm());
    Dispatcher dispatcher(table, gemm(), options, h100());
    std::vector<std::future<std::vector<Config>>> threads(count);
    for (auto& thread : threads)
      thread = std::async(std::launch::async, [&] { return configs_of(precedents, dispatcher); });
    std::set<std::vector<Config>> results;
    for (auto& thread : threads) results.insert(thread.get());
    return results;
  };
  CHECK((with_threads(4) == with_threads(1)));
}

TEST_CASE("a launch allocates nothing once its kernel is loaded", "[gpu]") {
  require_gpu();
  Deployed deployed;
  const auto bench = deployed.rig.bench(gemm(), "m=64 n=1024 k=2048");
  auto arguments = bench->arguments(bench->call(0));
  const auto launch = [&](int m) {
    arguments[0].shape[0] = arguments[2].shape[0] = m;
    deployed.prepared.launch(arguments.data(), arguments.size(), deployed.rig.stream());
  };
  const std::size_t at_start = allocations_so_far();
  launch(4);
  launch(64);
  const std::size_t loaded = allocations_so_far();
  CHECK(loaded > at_start);
  for (int m = 1; m <= 64; ++m) launch(m);
  CHECK(allocations_so_far() == loaded);
  WT_CUDA(cuStreamSynchronize(deployed.rig.stream()));
}

TEST_CASE("a child can launch what its parent opened before the fork", "[gpu]") {
  require_gpu();
  const Sandbox box;
  box.run_with_gpu("warptune tune gemm m=4 n=1024 k=2048 --budget 1 --no-baseline");
  const warptune::Operation prepared = warptune::Table(box.cache()).prepare("gemm");
  CHECK(status_of(in_child([&] {
          Rig rig;
          const auto bench = rig.bench(gemm(), "m=4 n=1024 k=2048");
          if (const std::string complaint = bench->verify(through(prepared, *bench)); !complaint.empty())
            reject("{}", complaint);
        })) == 0);
}

}  // namespace
}  // namespace wt::test
