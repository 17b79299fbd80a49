#pragma once

#include "tuner/problem_tuner.hpp"

namespace wt {

// Runs a workload on the GPUs of one kind, or without a GPU.
class Coordinator {
 public:
  // Finds the target. With no `wanted` name, that is the first local GPU.
  Coordinator(const std::optional<std::string>& wanted, const TuneSettings& settings);

  [[nodiscard]] const Gpu& gpu() const { return gpu_; }
  [[nodiscard]] bool can_measure() const { return !ordinals_.empty(); }

  // A problem that fails gets an error in its result, and the others go on.
  std::vector<TuneResult> run(Store& store, const std::vector<Task>& tasks);

  // For measuring on the first GPU without `run`.
  Measurer& sole_measurer();

 private:
  void measure(Store& store, const std::vector<TuneResult*>& open, Budget& budget, std::size_t lanes);
  void predict(Store& store, const std::vector<TuneResult*>& open) const;

  TuneSettings settings_;
  Measurer first_measurer_;
  Gpu gpu_;
  std::vector<int> ordinals_;
};

}  // namespace wt
