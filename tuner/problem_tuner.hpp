#pragma once

#include "tuner/budget.hpp"
#include "tuner/examiner.hpp"
#include "tuner/progress.hpp"

namespace wt {

struct TuneSettings {
  std::optional<std::size_t> evaluations;  // for a typical problem
  std::optional<double> seconds;           // for the whole run
  Seconds deadline{10};
  bool uses_shipped = true;
  bool times_baseline = true;
  bool library_competes = true;
  std::optional<std::string> only;  // patterns of configs
  Sharing sharing;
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
// `hints` are measured first.
void tune_problem(Examiner& examiner, const TuneSettings& settings, const std::vector<Config>& hints,
                  const Allowance& allowance, Progress& progress, TuneResult& result);

}  // namespace wt
