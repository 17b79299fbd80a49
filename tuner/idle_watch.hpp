#pragma once

#include <chrono>

#include "tuner/harness.hpp"

namespace wt {

// Another process has work on the GPU, so the request at hand must be made again later.
struct GpuIsBusy : std::exception {};

// Tells whether other processes use a GPU. Processes take turns on it in slices of about 2 ms, and a change of turns
// takes about 0.3 ms. So their work shows as a gap to a kernel that watches the clock, and as a sample that is too
// long.
class IdleWatch {
 public:
  // Needs no context.
  explicit IdleWatch(int ordinal);

  // Whether work may start. It asks the driver's statistics, and so disturbs nobody.
  bool is_idle();

  // A result of `sample_us` that no other process disturbed. Throws GpuIsBusy if there is none to be had.
  double undisturbed_us(const Harness& harness, const std::function<double()>& sample_us);

 private:
  friend class OwnWork;
  using Clock = std::chrono::steady_clock;

  void* device_;  // NVML's; null where it has no statistics, as for a MIG slice
  Clock::time_point own_work_;
  Clock::time_point other_work_;
};

// Marks a time in which this process uses the GPU. The statistics show that for a while afterwards.
class OwnWork {
 public:
  explicit OwnWork(IdleWatch* watch) : watch_(watch) {}
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork() {
    if (watch_ != nullptr) watch_->own_work_ = IdleWatch::Clock::now();
  }

 private:
  IdleWatch* watch_;
};

}  // namespace wt
