#pragma once

#include <cmath>

#include "tuner/budget.hpp"
#include "tuner/measurer.hpp"
#include "tuner/progress.hpp"
#include "tuner/search.hpp"
#include "tuner/store.hpp"
#include "tuner/task.hpp"

namespace wt {

struct TuneSettings {
  std::size_t evaluations = 200;  // for a typical problem
  std::optional<double> seconds;  // for the whole run
  Seconds deadline{10};
  bool uses_shipped = true;
  bool times_baseline = true;
};

struct TuneResult {
  Task task;
  std::optional<Winner> winner;
  std::string error;
  std::size_t space = 0;     // configs that could have been measured
  std::size_t measured = 0;  // by this run
  std::size_t rejected = 0;
  std::string first_rejection;
};

// Searches one problem's configs on one GPU, and stores every measurement and the winner.
class ProblemTuner {
 public:
  ProblemTuner(Store& store, Measurer& measurer, Progress& progress, const TuneSettings& settings, const Gpu& gpu,
               TuneResult& result);

  // `hints` are measured first.
  void run(const std::vector<Config>& hints, const Allowance& allowance);

 private:
  struct Queued {
    std::size_t candidate;
    CubinFuture cubin;
  };

  void recall(const std::vector<Config>& hints);
  [[nodiscard]] std::size_t place_of(const Config& config) const;
  [[nodiscard]] double share_done() const;
  void fill_queue(Search& search);
  void measure_next(Search& search);
  Verdict screen(
      const Queued& queued, const std::function<void()>& meanwhile = [] {});
  void load_problem();
  void record(std::size_t candidate, const Verdict& verdict);
  void save();
  [[nodiscard]] std::vector<std::size_t> choose_finalists() const;
  [[nodiscard]] std::vector<std::size_t> ranking() const;
  std::optional<ResolvedWinner> replacement_fallback();
  [[nodiscard]] ResolvedWinner measured_winner(std::size_t candidate, double time_us) const;
  [[nodiscard]] std::string rejection(std::size_t candidate) const;
  void decide();

  Store& store_;
  Measurer& measurer_;
  Progress& progress_;
  const TuneSettings& settings_;
  TuneResult& result_;
  const Operation& operation_;
  ProblemKey key_;
  Values values_;
  std::string title_;

  std::vector<Config> configs_;  // sorted
  std::map<std::size_t, Verdict> verdicts_;
  std::optional<std::size_t> default_, incumbent_, fallback_;
  std::deque<std::size_t> seeds_;
  std::deque<Queued> queue_;
  Allowance allowance_;
  std::chrono::steady_clock::time_point started_at_ = std::chrono::steady_clock::now();
  std::size_t planned_ = 0;
  double share_reported_ = 0;
  double best_us_ = INFINITY;

  CubinFuture harness_, reference_;
  bool problem_is_loaded_ = false;
  std::vector<Measurement> unsaved_;
  std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
};

}  // namespace wt
