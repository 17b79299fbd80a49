// What recording adds to a launch that misses, apart from the driver's answer about capture. Needs no GPU.
#include <algorithm>
#include <chrono>

#include "base/error.hpp"
#include "runtime/miss_counter.hpp"

int main() {  // NOLINT(bugprone-exception-escape)
  using namespace wt;
  const OperationPtr gemm = load_operation("gemm");
  const Problem problem = parse_problem(*gemm, "m=1 n=4096 k=4096");
  const MissSource& source = MissSource::of(*gemm, problem.options);
  Values call = problem_values(*gemm, problem, Gpu());
  for (const std::int64_t shapes : {1, 1024, 1 << 20}) {
    constexpr std::int64_t kCalls = 1 << 20;
    MissCounter counter;
    double least_ns = 1e9;
    for (int round = 0; round < 10; ++round) {
      const auto start = std::chrono::steady_clock::now();
      for (std::int64_t i = 0; i < kCalls; ++i) {
        call[slot::dimension(0)] = 1 + (i & (shapes - 1));
        counter.count(source, call, false);
      }
      const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
      least_ns = std::min(least_ns, time.count() / kCalls);
    }
    fmt::print("{} shapes in turn: {:.1f} ns a launch, {} kept\n", shapes, least_ns, counter.rows().size());
  }
}
