#pragma once

#include "tuner/problem_tuner.hpp"

// The search over a collective problem's configs. It sees only verdicts, and runs on rank 0.
namespace wt {

struct RouteResult {
  std::string name;
  std::string obstacle;  // why it has no config
  Config config;
  double time_us = 0;
};

struct CollectiveResult {
  std::vector<RouteResult> routes;  // each with its best config
  std::size_t best = 0;
  double default_us = 0;
  std::vector<Measurement> measurements;
};

// Verifies and times configs in turns, on all ranks. `guess_us` is a rough time of one.
using Judge = std::function<std::vector<Verdict>(const std::vector<Config>& configs, int rounds, double guess_us)>;

// Searches each route that is open with the settings' budget, and compares their leaders. `prepare` hears of each
// config well before `judge` does. Throws if no config works.
CollectiveResult search_routes(const Operation& operation, const Values& values, const std::vector<Config>& seeds,
                               const TuneSettings& settings, const std::function<void(const Config&)>& prepare,
                               const Judge& judge);

}  // namespace wt
