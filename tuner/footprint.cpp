#include "tuner/footprint.hpp"

#include "base/error.hpp"

namespace wt {

void check_footprint(const Operation& operation, const Values& problem, std::size_t limit_bytes) {
  double bytes = kContextBytes + kColdBytes;
  for (const Argument& argument : operation.arguments) {
    if (argument.is_scalar() || argument.present(problem) == 0) continue;
    double count = 1;
    for (const Formula& extent : argument.shape) count *= static_cast<double>(extent(problem));
    const double element = info(dtype_of(argument, problem)).bytes;
    bytes += count * (argument.access_for(problem) == Access::kIn ? element : 2 * element + kExpectedBytes);
  }
  if (bytes > static_cast<double>(limit_bytes)) {
    reject("tuning this takes {:.0f} MiB of GPU memory, and --gpu-memory allows {}", bytes / (1 << 20),
           limit_bytes >> 20);
  }
}

}  // namespace wt
