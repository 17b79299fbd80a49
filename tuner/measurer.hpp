#pragma once

#include <functional>
#include <set>

#include "cache/records.hpp"
#include "tuner/process.hpp"
#include "tuner/sharing.hpp"

namespace wt {

struct Contender {
  Config config;
  const Cubin* cubin;
};

struct FinalTimes {
  std::vector<Verdict> verdicts;
  double baseline_us = 0;
};

struct Challenger {
  std::string name;  // of a library's algorithm
  double ratio;      // its time over the config's
};

// Whether a failure may pass once other work has left the GPU.
bool is_out_of_memory(std::string_view message);

// Measures on one GPU, through a process that is replaced whenever a kernel faults or overruns the deadline.
class Measurer {
 public:
  explicit Measurer(Seconds deadline, const Sharing& sharing = {}) : deadline_(deadline), sharing_(sharing) {}

  // This process never starts CUDA itself.
  std::vector<Gpu> list_gpus();
  // Whether several processes may have a context on the device at once.
  bool is_shareable(int ordinal);
  // Measurers that share a GPU take turns on it, so that they never disturb each other's times.
  void use_device(int ordinal, bool is_shared);
  // Where the run waits for an idle GPU, so does every request that uses it. This waits ahead of time.
  void await_idle(int ordinal);
  // Starts the slow parts of the set-up, and does not wait for them.
  void warm_up(bool with_baseline);

  // The cubins must outlive the problem.
  void set_problem(const Operation& operation, const Problem& problem, const Cubin& harness, const Cubin& reference);

  // Verifies, and times quickly. Once one sample is clearly over `best_us`, it takes no more.
  // `meanwhile` runs here while the GPU works.
  Verdict screen(const Contender& contender, double best_us, const std::function<void()>& meanwhile);

  // Verifies again, and times carefully, in turns with each other and with the operation's baseline.
  FinalTimes compare(const std::vector<Contender>& finalists, double rough_us, bool with_baseline);

  // The library's best algorithm that may become a winner, timed in turns with a config.
  std::optional<Challenger> challenge(const Contender& contender, double rough_us);

 private:
  // A reply without its status, or why there is none.
  struct Answer {
    Message reply;
    Verdict failure;
  };

  Answer ask(
      const Message& request, Seconds limit, const std::function<void()>& meanwhile = [] {});
  std::optional<Answer> ask_once(const Message& request, Seconds limit, const std::function<void()>& meanwhile);
  const Channel& channel();
  void send_sharing() const;
  void drop_worker();
  Message demand(const Message& request);
  void load_problem();
  void append(Message& request, const Contender& contender);

  int ordinal_ = 0;
  Seconds deadline_;
  Sharing sharing_;
  std::optional<WorkerProcess> worker_;
  const Operation* operation_ = nullptr;
  Message problem_request_;
  bool problem_is_loaded_ = false;
  std::set<std::string> sent_cubins_;
};

// A reply in place of an outcome: the request must be made again later.
inline constexpr const char* kGpuIsBusy = "busy";
// A notice ahead of a reply: the worker's turn has come, so its deadline starts.
inline constexpr const char* kTurnHasCome = "turn";

// The other side: `warptune --worker measure`.
void run_measuring_worker();

}  // namespace wt
