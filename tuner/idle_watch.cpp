#include "tuner/idle_watch.hpp"

#include <cmath>

#include "base/error.hpp"

namespace wt {
namespace {

using namespace std::chrono_literals;

constexpr auto kStatisticsLag = 450ms;  // they cover periods of 200 ms
constexpr auto kQuietTime = 700ms;
constexpr double kWatchUs = 2500;  // longer than a slice
constexpr double kLeastGapUs = 100;
constexpr double kClockSwing = 0.15;  // what the card's power state does to a time

// NVML comes with the driver, but its header does not. Its calls return 0 for success.
struct Nvml {
  struct Utilization {
    unsigned gpu, memory;
  };

  SharedLibrary library{"NVML", {"libnvidia-ml.so.1"}};
  int (*init)() = library.symbol<decltype(init)>("nvmlInit_v2");
  int (*device_at)(const char*, void**) = library.symbol<decltype(device_at)>("nvmlDeviceGetHandleByPciBusId_v2");
  int (*utilization)(void*, Utilization*) = library.symbol<decltype(utilization)>("nvmlDeviceGetUtilizationRates");
};

const Nvml& nvml() {
  static const Nvml api;
  return api;
}

void* nvml_device(int ordinal) {
  const std::string bus = bus_of(ordinal);
  try {
    void* device = nullptr;
    return nvml().init() == 0 && nvml().device_at(bus.c_str(), &device) == 0 ? device : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

IdleWatch::IdleWatch(int ordinal) : device_(nvml_device(ordinal)) {}

bool IdleWatch::is_idle() {
  const auto now = Clock::now();
  Nvml::Utilization used{};
  if (device_ != nullptr && now - own_work_ > kStatisticsLag && nvml().utilization(device_, &used) == 0 && used.gpu > 0)
    other_work_ = now;
  return now - other_work_ > kQuietTime;
}

double IdleWatch::undisturbed_us(const Harness& harness, const std::function<double()>& sample_us) {
  // A lone kernel of someone else spoils one try. Steady work spoils all.
  for (int tries = 0; tries < 3; ++tries) {
    const double first = sample_us();
    const double second = sample_us();
    const bool agree = std::abs(first - second) < kLeastGapUs + kClockSwing * std::min(first, second);
    if (agree && harness.longest_gap_us(kWatchUs) < kLeastGapUs) return second;
  }
  other_work_ = Clock::now();
  throw GpuIsBusy();
}

}  // namespace wt
