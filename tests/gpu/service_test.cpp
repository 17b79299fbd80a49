#include <future>
#include <thread>
#include <warptune/runtime.hpp>

#include "base/error.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/rig.hpp"

namespace wt::test {
namespace {

TEST_CASE("misses are recorded and a reload ends them while launches and graphs go on", "[gpu]") {
  require_gpu();
  const Sandbox box;
  Rig rig;
  const std::string tune = " n=1024 k=2048 --budget 1 --no-shipped --no-baseline";
  box.run_with_gpu("warptune tune gemm m=64" + tune + " && cp cache.db 0.db && cp 0.db table.db");
  const warptune::Table table(box.path("table.db"));
  const warptune::Operation prepared = table.prepare("gemm");
  const auto bench = rig.bench(gemm(), "m=64 n=1024 k=2048");
  auto arguments = bench->arguments(bench->call(0));
  const auto launch = [&](int m) {
    arguments[0].shape[0] = arguments[2].shape[0] = m;
    prepared.launch(arguments.data(), arguments.size(), rig.stream());
  };

  warptune::record_misses(box.path("misses"));
  launch(64);
  const std::size_t allocations = allocations_so_far();
  for (const int m : {5, 5, 64, 9, 5}) launch(m);
  CHECK(allocations_so_far() == allocations);
  capture_graph(rig.stream(), [&] { launch(7); });
  const Graph graph = capture_graph(rig.stream(), [&] { launch(64); });
  const auto recorded = [&] {
    return box.run("warptune shapes --shapes misses/*.csv | cut -d, -f2- | sed 's/,.*,/ /'").out;
  };
  warptune::save_misses();
  CHECK(recorded() == "m calls\n7 100000\n5 3\n9 1\n");

  box.run_with_gpu("warptune tune --shapes misses/*.csv --budget 1 --no-shipped --no-baseline && cp cache.db 1.db");
  const warptune::Selection before = prepared.select(arguments.data(), arguments.size());
  const std::string config = before.config;
  const auto launch_during_reloads = [&](const Values& /*call*/, CUstream /*stream*/) {
    auto reloads = std::async(std::launch::async, [&] {
      for (int i = 0; i < 20; ++i) {
        box.write("table.db", box.read(fmt::format("{}.db", i % 2)));
        table.reload();
      }
    });
    while (reloads.wait_for(std::chrono::seconds(0)) != std::future_status::ready) launch(64);
    reloads.get();
  };
  CHECK(bench->verify(launch_during_reloads).empty());
  CHECK(bench->verify([&](const Values&, CUstream stream) { WT_CUDA(cuGraphLaunch(graph.get(), stream)); }).empty());
  CHECK(before.config == config);

  launch(5);
  CHECK(prepared.select(arguments.data(), arguments.size()).match == WARPTUNE_MATCH_EXACT);
  launch(11);
  for (int wait = 0; wait < 100 && recorded().find("11 1") == std::string::npos; ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  CHECK_THAT(recorded(), has("5 3\n") && has("11 1\n"));
  warptune::stop_recording_misses();
}

TEST_CASE("tune --when-idle stops timing while another process works", "[gpu]") {
  require_gpu();
  const Sandbox box;
  Rig rig;
  box.copy_operation("axpy");
  std::string sizes = "1000000";
  for (int i = 1; i < 12; ++i) sizes += fmt::format(",{}", 1'000'000 + 256 * i);
  auto tuned = std::async(std::launch::async, [&] {
    return box.shell_with_gpu("warptune tune ./axpy n=" + sizes + " --when-idle --gpu-memory 1536 --json");
  });
  const auto finished = [&] {
    return is_database(box.cache()) ? Cache(box.cache(), Cache::Mode::kWrite).measured_problems().size() : 0;
  };
  const auto work_for = [&](std::chrono::milliseconds time) {
    for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
      for (int i = 0; i < 10; ++i) rig.harness().flush_l2();
      WT_CUDA(cuStreamSynchronize(rig.stream()));
    }
  };
  while (finished() == 0 && tuned.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) continue;
  work_for(std::chrono::milliseconds(200));
  const std::size_t at_start = finished();
  work_for(std::chrono::milliseconds(1500));
  CHECK(finished() == at_start);
  CHECK(at_start < 12);

  const Run run = tuned.get();
  INFO(run.err);
  REQUIRE(run.status == 0);
  const Json winners = run.json();
  // A sample that was interrupted would be several times too long.
  for (const Json& winner : winners) CHECK(winner["time_us"] < 1.2 * winners[0]["time_us"].get<double>());
}

TEST_CASE("the ranks of mpirun tune their shards in turns", "[gpu]") {
  require_gpu();
  const Sandbox box;
  if (box.shell("command -v mpirun").status != 0) skip("needs mpirun");
  box.copy_operation("axpy");
  const Run run = box.run_with_gpu(
      "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 && "
      "mpirun -n 3 warptune tune ./axpy n=$(seq -s, 1000000 256 1002048) --shard auto --cache 'shard-{shard}.db' >&2 "
      "&& "
      "warptune import shard-[012].db >&2 && warptune export --json");
  CHECK_THAT(run.err, has("Shard 0/3 has 3 of") && has("Shard 1/3 has 3 of") && has("Shard 2/3 has 3 of"));
  const Json winners = run.json()["winners"];
  REQUIRE(winners.size() == 9);
  for (const Json& winner : winners) {
    CHECK(winner["origin"] == "measured");
    CHECK(winner["time_us"] < 1.2 * winners[0]["time_us"].get<double>());
  }
}

}  // namespace
}  // namespace wt::test
