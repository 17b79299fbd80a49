#include "tuner/baseline.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "runtime/library_call.hpp"

namespace wt {
namespace {

std::optional<LibraryArm> fastest(const std::vector<LibraryCall>& calls, Workbench& bench, const Timer& timer,
                                  double rough_us, double leniency) {
  constexpr double kClose = 1.06;
  constexpr std::size_t kMostRetimed = 4;
  std::multimap<double, LibraryArm> screened;
  for (const LibraryCall& call : calls) {
    const Launcher launch = [call](const Values& tensors, CUstream stream) { call.launch(tensors, stream); };
    try {
      if (!bench.verify(launch, leniency).empty()) continue;
    } catch (const Error&) {
      continue;
    }
    screened.emplace(timer.rough_us(launch, rough_us), LibraryArm{call.name(), launch});
  }
  if (screened.empty()) return std::nullopt;
  std::vector<Launcher> close;
  for (const auto& [time_us, arm] : screened) {
    if (close.size() < kMostRetimed && time_us <= kClose * screened.begin()->first) close.push_back(arm.launch);
  }
  if (close.size() == 1) return screened.begin()->second;
  const auto times = timer.careful_us(close, screened.begin()->first, 3);
  return std::next(screened.begin(), std::ranges::min_element(times) - times.begin())->second;
}

}  // namespace

std::optional<LibraryArm> best_baseline(const Operation& operation, Workbench& bench, const Timer& timer,
                                        double rough_us) {
  // Some algorithms round partial sums to the output's type. They still count: this only catches a wrong call.
  constexpr double kLeniency = 256;
  if (!operation.baseline || !installed_library()) return std::nullopt;
  // Never freed, since the driver may be gone by the time that statics are.
  static const auto* const workspace = new DeviceBuffer(64 << 20);
  return fastest(LibraryCall::offered(operation, bench.call(0), {workspace->pointer(), workspace->size()}), bench,
                 timer, rough_us, kLeniency);
}

std::optional<LibraryArm> best_library_candidate(const Operation& operation, Workbench& bench, const Timer& timer,
                                                 double rough_us) {
  return fastest(LibraryCall::offered(operation, bench.call(0)), bench, timer, rough_us, 1);
}

}  // namespace wt
