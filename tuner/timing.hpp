#pragma once

#include "tuner/idle_watch.hpp"
#include "tuner/paired_times.hpp"
#include "tuner/workbench.hpp"

namespace wt {

// A time comes from a CUDA graph of back-to-back calls. L2 is flushed first, and no two calls share a copy of the
// inputs. Cycling through a few copies is not enough: loads that are marked evict-first leave part of each copy in L2.
//
// Some 35 ms of busy tensor cores bring a card to its power limit, and its clock then moves by 10% or more. So the GPU
// rests after each sample, in proportion to the arithmetic.
class Timer {
 public:
  struct Replay {
    std::size_t calls;
    Graph graph;
    bool is_uploaded = false;
  };

  Timer(const Workbench& bench, const Operation& operation, const Gpu& gpu, IdleWatch* watch = nullptr);

  // One sample. `guess_us` sets how many calls it has, here and below.
  [[nodiscard]] double rough_us(const Launcher& launch, double guess_us) const;
  // A time for ranking. It takes only one sample if that is over `cutoff_us`.
  [[nodiscard]] double quick_us(Replay& replay, double cutoff_us) const;
  // The graph for that. The GPU takes no part in making it.
  [[nodiscard]] Replay record_quick(const Launcher& launch, double guess_us) const;
  // A time for each arm. They take turns in shuffled order, for up to four times `rounds` while the times are unsteady.
  [[nodiscard]] std::vector<double> careful_us(const std::vector<Launcher>& arms, double guess_us, int rounds) const;
  // The same with no rests, once the card has had time to reach its power limit.
  [[nodiscard]] std::vector<double> sustained_us(const std::vector<Launcher>& arms, double guess_us) const;

 private:
  [[nodiscard]] Replay record(const Launcher& launch, double total_us, double guess_us, double most_calls) const;
  [[nodiscard]] double sample_us(Replay& replay, bool rests = true) const;

  const Workbench& bench_;
  IdleWatch* watch_;          // where other processes may use the GPU
  double arithmetic_us_ = 0;  // of one call, at the GPU's peak
};

}  // namespace wt
