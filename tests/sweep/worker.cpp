// What scripts/sweep.py runs.
//   sweep_worker templates [OP...]   lists "OP TEMPLATE"
//   sweep_worker TOOL CACHE          checks the samples that its input names, as suits that tool
//   sweep_worker TOOL CACHE GPU      only compiles them
// A line of input is "OP TEMPLATE SEED default|any SHAPES MOST_BYTES MOST_FLOPS". For each call the answer is
// "call TEXT" and then "right" or "wrong WHY". After a sample's last comes "done".
#include <iostream>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "runtime/group.hpp"
#include "tests/sweep/launches.hpp"
#include "tests/sweep/sample.hpp"

namespace wt::test {
namespace {

constexpr std::int64_t kGroupBytes = 1 << 28;

void say(const std::string& line) { std::cout << line + "\n" << std::flush; }

class Worker {
 public:
  Worker(std::string tool, const fs::path& cache, Gpu gpu)
      : tool_(std::move(tool)), cache_(cache, Cache::Mode::kWrite), gpu_(std::move(gpu)) {
    cubin(harness_job(gpu_.arch));
    cubin(late_writer_job(gpu_.arch));
  }

  void use_gpu() {
    use_device(0);
    harness_.emplace(cubin(harness_job(gpu_.arch)));
  }

  void serve() {
    std::string name, template_name, seed, kind;
    SampleSize size{};
    while (std::cin >> name >> template_name >> seed >> kind >> size.shapes >> size.most_bytes >> size.most_flops) {
      OperationPtr& operation = operations_[name];
      if (!operation) operation = load_operation(name);
      const auto index = index_of(operation->templates, template_name);
      if (!index) reject("{} has no template {}", name, template_name);
      const std::uint64_t own_seed = hash_bytes(fmt::format("{}{}{}", operation->name, template_name, seed));
      calls_ = 0;
      for (const Case& one : draw_sample(*operation, *index, gpu_, size, own_seed, kind == "default"))
        check(*operation, one);
      say("done");
    }
  }

 private:
  void check(const Operation& operation, const Case& one) {
    Values values = problem_values(operation, one.problem, one.gpu);
    const Template& kernel = template_of(operation, one.configs[0]);
    const Cubin& reference = cubin(compile_job(operation, operation.reference, values));
    const Cubin& code = cubin(compile_job(operation, kernel, with_parameters(one.configs[0], values)));
    std::optional<Workbench> bench;
    for (const Config& config : one.configs) {
      say(fmt::format("call {} (offset {}, padding {}, {} SMs): {}", brief_text(operation, one.problem),
                      one.placement.offset, one.placement.row_padding, one.gpu.sms, config_text(operation, config)));
      if (!harness_) continue;
      if (!bench && operation.collective) group().bind(operation, operation.collective->bytes(values), 0, values);
      if (!bench) bench.emplace(*harness_, operation, values, reference, one.placement);
      std::string complaint = verify(operation, config, code, *bench);
      if (complaint.empty() && operation.collective && inbox_checksum() != empty_inbox_checksum_)
        complaint = "it left words in the inbox, which a later call would take for partials";
      say(complaint.empty() ? "right" : "wrong " + complaint);
    }
  }

  std::string verify(const Operation& operation, const Config& config, const Cubin& code, Workbench& bench) {
    LaunchPlan plan(operation, template_of(operation, config), with_parameters(config, bench.call(0)));
    if (!plan.admits(bench.call(0))) return "its plan refuses a call that meets its requirements";
    plan.load(code);
    bench.reserve_scratch(plan.scratch_bytes(bench.call(0)));
    const Launcher launch = [&](const Values& call, CUstream stream) { plan.launch(call, stream); };
    if (tool_ != "plain") return bench.verify(on_exact_copies(operation, launch));
    if (++calls_ % 2 == 1) return bench.verify(launch);
    const std::string complaint =
        bench.verify(behind_late_writer(operation, cubin(late_writer_job(gpu_.arch)), launch));
    return complaint.empty() ? "" : "behind a late writer: " + complaint;
  }

  Group& group() {
    if (!group_) {
      group_.emplace(alone_, GroupSettings{.bytes = kGroupBytes}, Table());
      empty_inbox_checksum_ = inbox_checksum();
    }
    return *group_;
  }

  std::uint64_t inbox_checksum() {
    const std::int64_t header_bytes = Group::buffer_bytes(0);
    const auto buffer = reinterpret_cast<CUdeviceptr>(group_.value().memory().buffers()[0]);
    const std::pair<CUdeviceptr, std::size_t> inbox{buffer + header_bytes,
                                                    Group::buffer_bytes(kGroupBytes) - header_bytes};
    return harness_.value().checksum({&inbox, 1});
  }

  const Cubin& cubin(const CompileJob& job) {
    if (const auto known = cubins_.find(job.key); known != cubins_.end()) return known->second;
    auto stored = cache_.cubin(job.key, compiler_version());
    if (!stored) {
      stored = compile(job);
      cache_.write_together([&] { cache_.put_cubin(PackedCubin::pack(*stored)); });
    }
    return cubins_[job.key] = std::move(*stored);
  }

  std::string tool_;
  Cache cache_;
  Gpu gpu_;
  std::map<std::string, OperationPtr> operations_;
  std::map<std::string, Cubin> cubins_;
  std::optional<Harness> harness_;
  int calls_ = 0;  // of this sample
  Ranks alone_{.all_gather = [](const std::string& own) { return std::vector{own}; }};
  std::optional<Group> group_;
  std::uint64_t empty_inbox_checksum_ = 0;
};

void list_templates(std::vector<std::string> names) {
  if (names.empty()) names = builtin_operation_names();
  for (const std::string& name : names) {
    const OperationPtr operation = load_operation(name);
    for (const Template& kernel : operation->templates) say(name + " " + kernel.name);
  }
}

void run(const std::vector<std::string>& words) {
  if (words.at(0) == "templates") return list_templates({words.begin() + 1, words.end()});
  const bool only_compiles = words.size() > 2;
  const auto gpu = only_compiles ? find_profile(words[2]) : query_gpu(0);
  if (!gpu) reject("there is no GPU profile {}", quote(words[2]));
  Worker worker(words[0], words.at(1), *gpu);
  if (!only_compiles) worker.use_gpu();
  worker.serve();
}

}  // namespace
}  // namespace wt::test

int main(int count, char** words) {
  try {
    wt::test::run({words + 1, words + count});
    return 0;
  } catch (const std::exception& error) {
    std::cout << "error " << error.what() << "\n";
    return 1;
  }
}
