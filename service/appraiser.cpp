#include "service/appraiser.hpp"

#include <algorithm>

namespace wt {
namespace {

constexpr double kLaunchUs = 2;

// The shares of a call's time that tuning is taken to save. They only order the queue.
constexpr double kUntunedShare = 0.5;
constexpr double kUnmeasuredShare = 0.1;
constexpr double kNearbyShare = 0.03;
constexpr double kSharePerDoubling = 0.03;

// The least that the GPU's memory and arithmetic allow.
double floor_us(const Operation& operation, const Values& values, const Gpu& gpu) {
  const auto time_of = [](std::int64_t amount, double per_us) {
    return per_us > 0 ? static_cast<double>(amount) / per_us : 0;
  };
  const double flops_per_us = peak_flops_per_us(operation, values, gpu);
  return kLaunchUs + std::max(time_of(operation.bytes(values), gpu.bandwidth_gbs * 1e3),
                              time_of(operation.flops(values), flops_per_us));
}

}  // namespace

double Appraiser::saving_us(const Operation& operation, const Problem& problem) {
  // Winners of another revision are about to be replaced.
  const Table& table = table_.defines(operation) ? table_ : empty_;
  Dispatcher& dispatcher =
      dispatchers_.try_emplace({&operation, problem.options}, table, operation, problem.options, gpu_).first->second;
  const Values call = problem_values(operation, problem, gpu_);
  const Dispatcher::Kernel& kernel = dispatcher.choose(call).kernel;

  double share = kUntunedShare;
  if (const Winner* winner = kernel.winner; winner != nullptr && !winner->is_fallback) {
    share = kernel.is_measured ? 0 : kUnmeasuredShare;
    if (const double doublings = shape_distance(operation, problem.dimensions, kernel.tuned_for); doublings > 0)
      share += kNearbyShare + kSharePerDoubling * doublings;
  }
  return std::min(share, kUntunedShare) * floor_us(operation, call, gpu_);
}

}  // namespace wt
