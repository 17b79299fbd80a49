#pragma once

#include <cmath>
#include <deque>

#include "tuner/search.hpp"

namespace wt {

// What one problem's search may spend.
struct Effort {
  std::size_t evaluations = 0;
  double compiler_seconds = 0;
  // Otherwise it compiles more once nothing else is left to measure, and so makes all its evaluations.
  bool stops_with_compilers = false;
  // If not 0, it stops early after so many evaluations that gain nothing.
  std::size_t patience = 0;
};

// Keeps the compilers and the GPU each busy with the best candidate that it can take now. A cubin costs as much time as
// hundreds of evaluations, so the two budgets are spent in step. It reads no clock, and does no work itself.
class Schedule {
 public:
  // The search must already know which cubins are there.
  Schedule(Search& search, const Effort& effort)
      : search_(search), effort_(effort), starts_cold_(!search.offers(CubinState::kReady)) {}

  // For an idle compiler. Pass it to `compiled` when its cubin is there, or has failed.
  std::optional<std::size_t> next_to_compile();
  // The caller's own choice, which it then treats like one of those. The search waits for its time. False if it is
  // taken, or there is no room.
  bool insist_on(std::size_t candidate);
  void compiled(std::size_t candidate);

  // For the idle GPU. The caller tells the search its time.
  std::optional<std::size_t> next_to_measure();

  // After each evaluation, with the best time so far.
  void note_best(double time);

  [[nodiscard]] bool has_room() const;

 private:
  [[nodiscard]] double seconds_of(const std::vector<std::size_t>& candidates) const;
  [[nodiscard]] bool may_compile() const;
  [[nodiscard]] bool is_ahead_of_compilers() const;

  Search& search_;
  Effort effort_;
  bool starts_cold_;
  std::size_t promised_ = 0;
  std::size_t measured_ = 0;
  double last_gain_ = INFINITY;
  std::size_t settles_at_ = effort_.patience;
  std::vector<std::size_t> charged_;  // a candidate for each cubin that was not there
  std::vector<std::size_t> compiling_;
  std::vector<std::size_t> awaited_;  // of those, the caller's own
  std::deque<std::size_t> ready_;
};

}  // namespace wt
