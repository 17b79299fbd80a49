#include <cmath>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/library_call.hpp"
#include "tuner/baseline.hpp"
#include "tuner/measurer.hpp"
#include "tuner/timing.hpp"
#include "tuner/turn_file.hpp"

namespace wt {
namespace {

constexpr std::size_t kContenderFields = 4;
constexpr int kFinalChecks = 3;
constexpr int kFinalRounds = 3;

class MeasuringWorker {
 public:
  explicit MeasuringWorker(const Channel& channel) : channel_(channel) {}

  void serve(const Message& request) {
    if (request[0] == "share") return share(request);
    if (request[0] == "warm_up") return warm_up(request);
    const Message reply = answer(request);
    if (turn_) turn_.unlock();
    channel_.send(reply);
  }

 private:
  // The first word of a reply is an outcome.
  Message answer(const Message& request) {
    try {
      if (request[0] == "gpus") return describe_gpus();
      if (request[0] == "is_shareable") return is_shareable(std::stoi(request[1]));
      if (request[0] == "await_idle" || request[0] == "problem") watch(request[1]);
      if (watch_ && !watch_->is_idle()) return {kGpuIsBusy};
      if (request[0] == "await_idle") return {name_of(Outcome::kOk)};
      const OwnWork own_work(watch_.get());
      if (request[0] == "problem") return set_problem(request);
      if (request[0] == "challenge") return challenge(request);
      return request[0] == "screen" ? screen(request) : compare(request);
    } catch (const GpuIsBusy&) {
      return {kGpuIsBusy};
    } catch (const Error& error) {
      // A fault stays with the context, so that every later call reports it.
      const bool faulted = harness_ && driver().cuStreamSynchronize(harness_->stream()) != CUDA_SUCCESS;
      return {name_of(faulted ? Outcome::kFault : Outcome::kNoLaunch), error.what()};
    }
  }

  void share(const Message& request) {
    waits_for_idle_ = request[1] == "true";
    if (const std::size_t bytes = std::stoull(request[2]); bytes > 0) limit_device_memory(bytes - kContextBytes);
    takes_turns_ = request[3] == "true";
  }

  void warm_up(const Message& request) {
    if (!request[2].empty()) preloading_ = std::jthread([] { installed_library(); });
    try {
      watch(request[1]);
      const OwnWork own_work(watch_.get());
      start_device(request[1]);
    } catch (const Error&) {
      return;  // the first problem tries again, and reports it
    }
  }

  static Message describe_gpus() {
    Message reply{name_of(Outcome::kOk)};
    for (const Gpu& gpu : local_gpus()) {
      reply.push_back(gpu.name);
      for (const int number : {gpu.arch, gpu.sms, gpu.shared_bytes, gpu.bandwidth_gbs, gpu.clock_mhz}) {
        reply.push_back(std::to_string(number));
      }
    }
    return reply;
  }

  static Message is_shareable(int ordinal) {
    CUdevice device = 0;
    int mode = 0;
    WT_CUDA(cuDeviceGet(&device, ordinal));
    WT_CUDA(cuDeviceGetAttribute(&mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, device));
    return {name_of(Outcome::kOk), fmt::format("{}", mode == CU_COMPUTEMODE_DEFAULT)};
  }

  void watch(const std::string& ordinal) {
    if (waits_for_idle_ && !watch_) watch_ = std::make_unique<IdleWatch>(std::stoi(ordinal));
  }

  void start_device(const std::string& ordinal) {
    if (gpu_) return;
    use_device(std::stoi(ordinal));
    gpu_ = query_gpu(std::stoi(ordinal));
    bus_ = bus_of(std::stoi(ordinal));
  }

  // It lasts until the reply. The host's part of a request comes first, while another worker has the GPU.
  void take_turn() {
    if (!takes_turns_ || turn_) return;
    turn_ = std::unique_lock(turn_file_ ? *turn_file_ : turn_file_.emplace(bus_));
    channel_.send({kTurnHasCome});
  }

  Message set_problem(const Message& request) {
    start_device(request[1]);
    const OperationPtr operation = parse_operation(request[4], files_from(request, 6));
    take_turn();
    if (!harness_) harness_.emplace(Cubin{.image = request[2]});
    bench_.reset();
    operation_ = operation;
    values_ = problem_values(*operation_, parse_problem(*operation_, request[5]), gpu_.value_or(Gpu()));
    bench_ = std::make_unique<Workbench>(*harness_, *operation_, values_, Cubin{.image = request[3]});
    return {name_of(Outcome::kOk)};
  }

  // Also reserves the scratch that the largest of them needs.
  std::vector<Launcher> contenders(const Message& request) {
    for (std::size_t at = 2; at < request.size(); at += kContenderFields) {
      cubins_.try_emplace(request[at + 2], Cubin{.image = request[at + 3]});
    }
    std::vector<Launcher> launchers;
    std::int64_t scratch_bytes = 0;
    for (std::size_t at = 2; at < request.size(); at += kContenderFields) {
      const Config config = parse_config(*operation_, request[at], request[at + 1]);
      LaunchPlan plan(*operation_, template_of(*operation_, config), with_parameters(config, values_));
      if (!request[at + 3].empty()) take_turn();  // a cubin's first load is work for the GPU
      plan.load(cubins_.at(request[at + 2]));
      scratch_bytes = std::max(scratch_bytes, plan.scratch_bytes(values_));
      launchers.emplace_back(
          [plan = std::move(plan)](const Values& call, CUstream stream) { plan.launch(call, stream); });
    }
    bench_->reserve_scratch(scratch_bytes);
    return launchers;
  }

  Message screen(const Message& request) {
    const Launcher launch = contenders(request)[0];
    const double best_us = std::stod(request[1]);
    Timer::Replay replay = timer().record_quick(launch, best_us);
    take_turn();
    if (std::string complaint = bench_->verify(launch); !complaint.empty())
      return {name_of(Outcome::kWrong), complaint};
    // A single launch is timed with its latency, so the best time so far is the better guess unless this is far slower.
    if (bench_->verified_us() > 4 * best_us + 100 || std::isinf(best_us))
      replay = timer().record_quick(launch, bench_->verified_us());
    return {name_of(Outcome::kOk), fmt::format("{}", timer().quick_us(replay, 1.04 * best_us))};
  }

  Message compare(const Message& request) {
    std::vector<Launcher> arms = contenders(request);
    const std::size_t count = arms.size();
    take_turn();
    if (request[0] == "compare_with_baseline") {
      if (auto baseline = best_baseline(*operation_, *bench_, timer(), std::stod(request[1])))
        arms.push_back(baseline->launch);
    }
    const std::vector<double> times = timer().careful_us(arms, std::stod(request[1]), kFinalRounds);
    Message reply{name_of(Outcome::kOk)};
    for (std::size_t i = 0; i < count; ++i)
      reply.insert(reply.end(), {check_again(arms[i]), fmt::format("{}", times[i])});
    reply.push_back(fmt::format("{}", arms.size() > count ? times.back() : 0));
    return reply;
  }

  Message challenge(const Message& request) {
    const Launcher ours = contenders(request)[0];
    const double rough_us = std::stod(request[1]);
    take_turn();
    const auto theirs = best_library_candidate(*operation_, *bench_, timer(), rough_us);
    if (!theirs) return {name_of(Outcome::kOk)};
    const std::vector<double> times = timer().careful_us({ours, theirs->launch}, rough_us, kFinalRounds);
    if (!check_again(theirs->launch).empty()) return {name_of(Outcome::kOk)};
    return {name_of(Outcome::kOk), theirs->name, fmt::format("{}", times[1] / times[0])};
  }

  [[nodiscard]] Timer timer() const { return {*bench_, *operation_, gpu_.value_or(Gpu()), watch_.get()}; }

  std::string check_again(const Launcher& launch) {
    std::string complaint;
    for (int check = 0; check < kFinalChecks && complaint.empty(); ++check) complaint = bench_->verify(launch);
    return complaint;
  }

  const Channel& channel_;
  std::jthread preloading_;
  bool takes_turns_ = false;
  std::string bus_;
  std::optional<TurnFile> turn_file_;
  std::unique_lock<TurnFile> turn_;
  bool waits_for_idle_ = false;
  std::unique_ptr<IdleWatch> watch_;
  std::optional<Gpu> gpu_;
  std::optional<Harness> harness_;
  OperationPtr operation_;
  Values values_{};
  std::unique_ptr<Workbench> bench_;
  std::map<std::string, Cubin> cubins_;
};

}  // namespace

void run_measuring_worker() {
  const Channel channel(become_worker());
  MeasuringWorker worker(channel);
  while (const auto request = channel.receive()) worker.serve(*request);
}

}  // namespace wt
