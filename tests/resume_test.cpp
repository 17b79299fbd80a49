#include <fmt/format.h>

#include "tests/support/fixtures.hpp"
#include "tuner/candidates.hpp"
#include "tuner/harness.hpp"

namespace wt::test {
namespace {

constexpr Seconds kDeadline{10};

// A cache in which every config of an operation's example has been measured. One of them ran past the deadline.
class FinishedRun {
 public:
  FinishedRun() {
    std::vector<Measurement> measurements;
    const Values values = problem_values(*operation, problem_, h100());
    for (const Config& config : enumerate_configs(*operation, values)) {
      const std::string text = config_text(*operation, config);
      const Verdict verdict =
          text == "flaw=5 threads=128" ? Verdict{Outcome::kTimeout, kDeadline.count() * 1e6} : Verdict{Outcome::kOk, 1};
      measurements.push_back({fingerprint(*operation, config, values), compiler_version(), operation->revision,
                              template_of(*operation, config).name, text, verdict});
    }
    const Cache cache(box_.cache(), Cache::Mode::kWrite);
    cache.put_measurements({h100(), operation->name, problem_text(*operation, problem_)}, measurements);
    // An examiner would start a worker for these, and only the command can be one.
    for (const CompileJob& job : {harness_job(h100().arch), compile_job(*operation, operation->reference, values)})
      cache.put_cubin(PackedCubin::pack({job.key, compiler_version(), "never launched", ""}));
  }

  // What the next run would measure.
  [[nodiscard]] std::string left_for(const OperationPtr& next, Seconds deadline = kDeadline) const {
    Store store(box_.cache(), 1);
    Measurer measurer(deadline);
    const Candidates candidates = gather_candidates({store, measurer, {next, problem_}, h100()}, {}, {}, deadline);
    std::string left;
    for (std::size_t i = 0; i < candidates.configs.size(); ++i) {
      const Config& config = candidates.configs[i];
      if (!candidates.verdicts.contains(i))
        left += fmt::format("{}({})", template_of(*next, config).name, config_text(*next, config));
    }
    return left;
  }

  const OperationPtr operation = load_operation("tests/ops/flawed");

 private:
  Sandbox box_;
  Problem problem_ = parse_problem(*operation, "n=4096");
};

TEST_CASE("a config that ran past the deadline is skipped until the deadline grows") {
  const FinishedRun run;
  CHECK(run.left_for(run.operation).empty());
  CHECK(run.left_for(run.operation, 2 * kDeadline) == "twice(flaw=5 threads=128)");
}

TEST_CASE("after a new value or an edit only the new candidates are left to measure") {
  const FinishedRun run;
  CHECK(run.left_for(edited(*run.operation, "op.toml", "[128, 256]", "[128, 256, 512]")) ==
        "twice(flaw=0 threads=512)");
  CHECK(run.left_for(edited(*run.operation, "spare.cu", "+ args.x(i)", "* 2")) == "spare()");
}

TEST_CASE("a config that was wrong once stays rejected") {
  const Sandbox box;
  const Cache cache(box.cache(), Cache::Mode::kWrite);
  const ProblemKey key{h100(), "axpy", "n=8"};
  for (const Verdict& verdict : {Verdict{Outcome::kWrong, 0, "y[3] is nan"}, Verdict{Outcome::kOk, 1}})
    cache.put_measurements(key, {{"fingerprint", "nvrtc", "revision", "axpy", "threads=64", verdict}});
  CHECK(cache.measurements(key).at(0).verdict.detail == "y[3] is nan");
}

TEST_CASE("a run that is stopped while it compiles keeps its cubins and leaves no worker") {
  const Sandbox box;
  box.copy_operation("axpy");
  box.edit("axpy/op.toml", "[arguments]", "[options]\nslow = [false, true]\n\n[arguments]");
  // Takes the compiler far longer than the test waits.
  const std::vector<std::string> steps(5000, "args.y(i) = tanf(args.y(i));");
  box.edit("axpy/axpy.cu", "  if (", fmt::format("if constexpr (slow) {{ {} }} if (", fmt::join(steps, "\n")));
#ifdef __SANITIZE_THREAD__  // which holds a signal back from a thread that waits for a future
  const std::string signal = "KILL";
#else
  const std::string signal = GENERATE("INT", "KILL");
#endif
  const Run stopped = box.shell("signal=" + signal + R"sh(; set -m
      warptune tune ./axpy n=8 slow=false,true --gpu h100 --jobs 1 & tuner=$!
      soon() { for _ in $(seq $1); do "${@:2}" && return; sleep 0.1; done; false; }
      has_cubin() { grep -qs 'Compiling entry' cache.db && [[ ! -e cache.db-journal ]]; }
      has_ended() { ! ps -o stat= -p "$workers" | grep -qv Z; }
      soon 300 has_cubin; workers=$(pgrep -d, -P $tuner); kill -$signal $tuner; wait $tuner; echo $?
      [[ $workers ]] && soon 20 has_ended || { echo left; kill -KILL ${workers//,/ }; })sh");
  CHECK(stopped.out == (signal == "INT" ? "130\n" : "137\n"));
  CHECK(Cache(box.cache(), Cache::Mode::kRead).cubin_keys(compiler_version()).size() == 1);
  box.run("warptune tune ./axpy n=8 --gpu h100");
}

}  // namespace
}  // namespace wt::test
