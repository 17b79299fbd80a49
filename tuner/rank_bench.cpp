#include "tuner/rank_bench.hpp"

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "tuner/paired_times.hpp"

// Ranks that share a process also share the driver, where one that allocates or loads waits for the kernels of all. So
// each such stage ends with a gather, before any rank launches a kernel that waits for another.
namespace wt {
namespace {

constexpr std::size_t kMostCalls = 24;

}  // namespace

RankBench::RankBench(const Ranks& ranks, Group& group, const Harness& harness, const Operation& operation,
                     const Values& problem, const Cubin& reference)
    : ranks_(ranks), group_(group), harness_(harness), operation_(operation), values_(problem) {
  ranks.demand([&] {
    group.bind(operation, operation.collective.value_or(Collective()).bytes(values_), 0, values_);
    bench_ = std::make_unique<Workbench>(harness, operation, values_, reference, Placement{.most_copies = kMostCalls});
  });
}

// Twice, since calls take the halves of the group's buffers in turn.
std::string RankBench::verify(const Launcher& launch) {
  for (int half = 0; half < 2; ++half) {
    std::string complaint;
    ranks_.demand([&] {
      complaint = bench_->verify(launch);
      group_.check();
    });
    complaint = ranks_.attempt([&] {
      if (!complaint.empty()) reject("{}", complaint);
    });
    if (!complaint.empty()) return complaint;
  }
  return "";
}

void RankBench::meet_on_device() const {
  const NcclLink& nccl = group_.nccl();
  if (group_.options().topology != Topology::kNoPeers) return harness_.meet_peers(values_);
  char* buffer = static_cast<char*>(nccl.ordinary());
  nccl_reduce_scatter(nccl.communicator(), buffer, buffer + values_[slot::kPeerBytes], 1, Dtype::kU8,
                      harness_.stream());
}

double RankBench::sample_us(const Graph& graph) {
  constexpr double kRestPerWork = 1.5;  // keeps the cards from their power limit
  harness_.flush_l2();
  meet_on_device();
  const double own_us = harness_.elapsed_us([&] { WT_CUDA(cuGraphLaunch(graph.get(), harness_.stream())); });
  group_.check();
  std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(kRestPerWork * own_us));
  return std::ranges::max(ranks_.gather(own_us));
}

std::vector<Verdict> RankBench::measure(const std::vector<Arm>& arms, int rounds, double guess_us) {
  std::vector<Launcher> launchers;
  ranks_.demand([&] {
    std::int64_t scratch_bytes = 0;
    for (const Arm& arm : arms) {
      LaunchPlan plan(operation_, template_of(operation_, arm.config), with_parameters(arm.config, values_));
      plan.load(arm.cubin);
      scratch_bytes = std::max(scratch_bytes, plan.scratch_bytes(values_));
      launchers.emplace_back(
          [plan = std::move(plan)](const Values& call, CUstream stream) { plan.launch(call, stream); });
    }
    bench_->reserve_scratch(scratch_bytes);
  });

  std::vector<Verdict> verdicts(arms.size());
  std::vector<std::size_t> right;
  for (std::size_t arm = 0; arm < arms.size(); ++arm) {
    const Config& config = arms[arm].config;
    verdicts[arm].detail = in_context(title_of(operation_, config), [&] { return verify(launchers[arm]); });
    if (verdicts[arm].detail.empty()) right.push_back(arm);
    if (!verdicts[arm].detail.empty()) verdicts[arm].outcome = Outcome::kWrong;
  }

  const auto calls = static_cast<std::size_t>(std::clamp<double>(1500 / guess_us, 3, kMostCalls));
  std::vector<Graph> graphs(arms.size());
  ranks_.demand([&] {
    for (const std::size_t arm : right) {
      graphs[arm] = capture_graph(harness_.stream(), [&] {
        for (std::size_t call = 0; call < calls; ++call) launchers[arm](bench_->call(call), harness_.stream());
      });
    }
    WT_CUDA(cuStreamSynchronize(harness_.stream()));
  });
  std::vector<std::vector<double>> samples(arms.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < right.size(); ++turn) {
      const std::size_t arm = right[(turn + round) % right.size()];
      samples[arm].push_back(sample_us(graphs[arm]) / static_cast<double>(calls));
    }
  }
  for (const std::size_t arm : right) verdicts[arm].time_us = median(samples[arm]);
  return verdicts;
}

}  // namespace wt
