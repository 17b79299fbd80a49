#include <netinet/in.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "kernels/group_options.hpp"
#include "runtime/group.hpp"
#include "runtime/prepared_operation.hpp"
#include "tests/support/fixtures.hpp"
#include "tuner/route_search.hpp"

namespace wt::test {
namespace {

const Operation& collective() {
  static const OperationPtr operation = load_operation("gemm_reduce_scatter");
  return *operation;
}

Values values_of(const std::string& text) {
  const Problem problem = parse_problem(collective(), text, Missing::kIsExample);
  check_problem(collective(), problem, h100());
  return problem_values(collective(), problem, h100());
}

// Starts `command` for each of `ranks`, with $r as its number, as a launcher with these variables would.
std::string launched(const std::string& ranks, const std::string& variables, const std::string& command) {
  return fmt::format("for r in {}; do {} SLURM_JOB_ID=$$ {} & done; wait", ranks, variables, command);
}

int free_port() {
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  REQUIRE(bind(descriptor, reinterpret_cast<sockaddr*>(&address), size) == 0);
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size);
  close(descriptor);
  return ntohs(address.sin_port);
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_CASE("collective: without peer access the error names fast_reduce") {
  CHECK_THROWS_WITH(values_of("ranks=2 topology=no_peers"), has("set fast_reduce"));
  CHECK_THROWS_WITH(values_of("bias=true"), has("has no bias"));
  CHECK_THROWS_WITH(values_of("scales=row"), has("only fp8 has scales"));  // inherited
  Values values = values_of("ranks=2 topology=no_peers fast_reduce=true nccl=ordinary");
  CHECK(default_config(collective(), values).parameters[0] == 1);
  CHECK_THROWS_WITH(PreparedOperation(std::make_shared<Table>(), collective().name, ""), has("prepared by a group"));
}

TEST_CASE("collective: ranks on one GPU leave room for each other") {
  const int ranks = GENERATE(2, 3, 8);
  const Values values = values_of(fmt::format("m=2048 ranks={} topology=shared_gpu", ranks));
  std::int64_t most_blocks = 0;
  for (const Config& config : enumerate_configs(collective(), values)) {
    const Template& kernel = template_of(collective(), config);
    const Values call = with_parameters(config, values);
    most_blocks = std::max(most_blocks, kernel.steps[kernel.name == "persistent" ? 0 : 1].grid[0](call));
    if (kernel.steps[0].dependent_launch(call) != 0) FAIL("an early start would take other ranks' SMs");
  }
  CHECK(most_blocks == h100().sms / ranks);
}

TEST_CASE("collective: each open route is searched and a wrong config never wins") {
  const Values values = values_of("m=2048 ranks=8 topology=nvlink fast_reduce=true nccl=ordinary");
  std::optional<Config> flaky;
  const auto judge = [&](const std::vector<Config>& configs, int, double) {
    std::vector<Verdict> verdicts;
    for (const Config& config : configs) {
      if (!flaky && config.parameters[0] == 1) flaky = config;
      verdicts.push_back({Outcome::kOk, config == flaky ? 1. : 100. - 10 * config.parameters[0]});
      if (config == flaky && configs.size() > 1) verdicts.back().outcome = Outcome::kWrong;
    }
    return verdicts;
  };
  const CollectiveResult result = search_routes(
      collective(), values, {}, {.evaluations = 6}, [](const Config&) {}, judge);
  CHECK(result.routes[0].time_us == 100);
  CHECK(result.routes[1].time_us == 90);
  CHECK(result.routes[2].obstacle == "the group has no symmetric memory from NCCL");
  CHECK(result.best == 1);
  CHECK(result.default_us == 100);
  CHECK(result.measurements.size() == 13);  // with the general kernel
  CHECK_THROWS_WITH(
      search_routes(
          collective(), values, {}, {.only = "persistent tile_m=64 pingpong=0"}, [](const Config&) {}, judge),
      has("--only matches none"));
}

TEST_CASE("collective: one rank's failure reaches all") {
  std::array<std::string, 4> heard;
  const auto work = [&](const Ranks& ranks) {
    heard.at(ranks.rank) = ranks.attempt([&] {
      if (ranks.rank >= 2) reject("no room");
    });
    if (ranks.rank == 1) reject("gone");
    ranks.meet();
  };
  CHECK_THROWS_WITH(run_ranks_in_threads(4, work), has("gone"));
  CHECK(std::ranges::count(heard, "rank 2: no room") == 4);
  const auto join = [](const Ranks& ranks) { Group(ranks, {.bytes = 4096 + ranks.rank / 2}, Table()); };
  CHECK_THROWS_WITH(run_ranks_in_threads(3, join), has("ranks 0 and 2 have different settings"));
}

TEST_CASE("collective: ranks that differ or never come end the run") {
  const std::string variables = GENERATE("RANK=$r WORLD_SIZE=3", "OMPI_COMM_WORLD_RANK=$r OMPI_COMM_WORLD_SIZE=3",
                                         "SLURM_PROCID=$r SLURM_STEP_NUM_TASKS=3");
  const Sandbox box;
  const std::string tune = "warptune tune gemm_reduce_scatter n=64 k=64 ";
  CHECK(occurrences(box.shell(launched("0 1 2", variables, tune + "m=$((1 + r / 2))")).err,
                    "ranks 0 and 2 have different shapes") == 3);
  const Run late = box.shell(launched("0 2", variables, tune + "m=1 --timeout 0.3"));
  CHECK(occurrences(late.err, "timed out after 0.3 s of waiting for rank") == 2);
  CHECK_THAT(late.err, has("waiting for rank 1"));
}

TEST_CASE("collective: ranks meet on a port that other programs try too") {
  const Run run = Sandbox().shell(fmt::format(R"(
    tune() {{ RANK=$1 WORLD_SIZE=2 warptune tune gemm_reduce_scatter m=$((1 + $1)) n=64 k=64 --rendezvous 127.0.0.1:{0}; }}
    tune 0 &
    until exec 3<>/dev/tcp/127.0.0.1/{0} || ! kill -0 $!; do sleep 0.05; done 2>/dev/null
    printf 'GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n' >&3
    exec 4<>/dev/tcp/127.0.0.1/{0}; printf x >&4
    tune 1; wait)",
                                              free_port()));
  CHECK(occurrences(run.err, "ranks 0 and 1 have different shapes") == 2);
}

TEST_CASE("collective: tables are keyed by ranks and topology and must agree") {
  const Sandbox box;
  const std::string problem = " gemm_reduce_scatter m=8 n=64 k=64 ";
  box.run("warptune tune" + problem + "ranks=2 topology=pcie --gpu a100 --cache 0.db");
  const auto lookup = [&](const std::string& group) {
    return box.run("warptune lookup" + problem + group + " --gpu a100 --cache 0.db").out;
  };
  CHECK_THAT(lookup("ranks=2 topology=pcie"), has("exact"));
  CHECK_THAT(lookup("ranks=4 topology=pcie") + lookup("ranks=2 topology=nvlink"), !has("exact"));
  const Run run = box.shell(launched("0 1", "RANK=$r WORLD_SIZE=2", "warptune tune" + problem + "--cache $r.db"));
  CHECK(occurrences(run.err, "ranks 0 and 1 have different tables") == 2);
}

TEST_CASE("collective: a winner serves under another NCCL but is exact only under its own") {
  const Sandbox box;
  const std::string problem =
      " gemm_reduce_scatter m=8 n=64 k=64 ranks=2 topology=pcie fast_reduce=true nccl=ordinary --gpu a100 "
      "nccl_version=";
  box.run("warptune tune" + problem + "22705");
  CHECK_THAT(box.run("warptune lookup" + problem + "22705").out, has("exact"));
  CHECK_THAT(box.run("warptune lookup" + problem + "22809").out, has("nearby") && has("nccl_version=22705"));
  const GroupOptions group{2, Topology::kPcie, NcclSupport::kOrdinary, 22809};
  const auto in_group = [&](const std::string& text) {
    return problem_text(collective(),
                        with_group(collective(), parse_problem(collective(), text, Missing::kIsExample), group));
  };
  CHECK_THAT(in_group("fast_reduce=true"), has("nccl_version=22809"));
  CHECK_THAT(in_group("nccl_version=1"), has("nccl_version=0") && has("nccl=absent"));
}

TEST_CASE("collective: odd problems match the reference on 2 to 8 ranks", "[gpu]") {
  require_gpu(89);
  const std::string problem =
      GENERATE("m=301 n=1000 k=520 ranks=2 out=fp32 w_layout=kn", "m=1100 n=1001 k=512 ranks=4 dtype=fp8 scales=block",
               "m=5 n=777 k=256 ranks=8 dtype=fp16");
  const Sandbox box;
  const Run run = box.run_with_gpu("warptune tune gemm_reduce_scatter --budget 12 --deadline 2 --json " + problem);
  CHECK_THAT(run.err, !has("rejected"));
  CHECK(run.json()[0]["origin"] == "measured");
}

TEST_CASE("collective: processes get the same winner", "[gpu]") {
  require_gpu();
  const Sandbox box;
  const Run run = box.run_with_gpu(
      launched("0 1", "RANK=$r WORLD_SIZE=2",
               "warptune tune gemm_reduce_scatter m=509 n=1000 k=512 --budget 2 --deadline 2 --cache $r.db"));
  CHECK_THAT(run.err, !has("rejected"));
  const std::string first = box.run("warptune export --format csv --cache 0.db").out;
  CHECK_THAT(first, has("measured"));
  CHECK(first == box.run("warptune export --format csv --cache 1.db").out);
}

TEST_CASE("collective: NCCL's routes match the reference", "[gpu]") {
  require_gpu();
  const Sandbox box;
  const Run run = box.run_with_gpu(
      "warptune tune gemm_reduce_scatter m=37,1100 n=1001,1024 k=256 fast_reduce=true --budget 1 --json");
  CHECK_THAT(run.err, !has("rejected"));
  for (const Json& row : run.json()) {
    if (row["problem"]["nccl"] == "absent") skip("needs NCCL");
    CHECK(row["problem"]["nccl_version"] > 20000);
    CHECK(row["routes"][1].contains("time_us"));
    CHECK(row["routes"][2].contains("time_us") == (row["problem"]["nccl"] == "symmetric"));
  }
}

}  // namespace
}  // namespace wt::test
