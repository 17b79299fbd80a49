// How opening a table and choosing a kernel scale with the number of winners. Needs no GPU.
//   table_scale write FILE WINNERS     builds a table, with one real cubin for each distinct kernel
//   table_scale fill FILE COUNT        gives each problem so many measurements, with estimates for times
//   table_scale read FILE              opens it, and times lookups
#include <sys/resource.h>

#include <chrono>

#include "base/error.hpp"
#include "cache/revalidate.hpp"
#include "runtime/dispatcher.hpp"

namespace wt {
namespace {

constexpr std::int64_t kSizesOfM = 20;

Problem problem_number(const Operation& gemm, std::int64_t i) {
  const std::int64_t weights = i / kSizesOfM;
  return parse_problem(gemm, fmt::format("m={} n={} k={} dtype=fp8", 4 + i % kSizesOfM * 6, 1024 + weights % 25 * 512,
                                         1024 + weights / 25 * 512));
}

void write(const Gpu& gpu, const fs::path& path, std::int64_t count) {
  Table table;
  const Operation& gemm = *(table.operations["gemm"] = load_operation("gemm"));
  for (std::int64_t i = 0; i < count; ++i) {
    const Problem problem = problem_number(gemm, i);
    Values values = problem_values(gemm, problem, gpu);
    const Config config = default_config(gemm, values);
    Winner& winner = table.winners.emplace_back(make_winner(gemm, gpu, problem, config).record);
    winner.compiler = compiler_version();
    if (table.find_cubin(winner.cubin_key, winner.compiler) != nullptr) continue;
    table.cubins[winner.cubin_key + winner.compiler] =
        PackedCubin::pack(compile(compile_job(gemm, template_of(gemm, config), values)));
  }
  write_table(table, path);
}

void fill(const Gpu& gpu, const fs::path& path, std::size_t count) {
  const Cache cache(path, Cache::Mode::kWrite);
  const OperationPtr gemm = cache.operation("gemm");
  cache.write_together([&] {
    for (Winner winner : cache.winners()) {
      Values values = problem_values(*gemm, parse_problem(*gemm, winner.problem), gpu);
      const std::vector<Config> space = count > 0 ? enumerate_configs(*gemm, values) : std::vector<Config>();
      std::vector<Measurement> measurements;
      for (std::size_t i = 0; i < count; ++i) {
        const Config& config = space[i * space.size() / count];
        measurements.push_back({fingerprint(*gemm, config, values),
                                winner.compiler,
                                winner.revision,
                                template_of(*gemm, config).name,
                                config_text(*gemm, config),
                                {Outcome::kOk, estimate_us(*gemm, config, values)}});
      }
      cache.put_measurements({gpu, winner.op, winner.problem}, measurements);
      winner.origin = Origin::kMeasured;
      winner.time_us = estimate_us(*gemm, default_config(*gemm, values), values);
      cache.put_winner(winner);
    }
  });
}

double microseconds(const auto& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

void read(const Gpu& gpu, const fs::path& path) {
  Table table;
  std::optional<Dispatcher> dispatcher;
  const double open_us = microseconds([&] {
    table = read_table(path);
    const Operation& gemm = *table.operations.at("gemm");
    dispatcher.emplace(table, gemm, parse_options(gemm, "dtype=fp8"), gpu);
  });
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{} winners: opened and indexed in {:.1f} ms, peak memory {:.1f} MB\n", table.winners.size(),
             open_us / 1e3, static_cast<double>(usage.ru_maxrss) / 1e3);

  const Operation& gemm = *table.operations.at("gemm");
  for (const auto& [title, extra_m, extra_n] :
       {std::tuple("tuned shape", 0, 0), {"unseen M", -1, 0}, {"unseen N", 0, 64}}) {
    std::vector<Values> calls;
    for (std::int64_t i = 0; i < 100; ++i) {
      Problem problem = problem_number(gemm, i * std::ssize(table.winners) / 100);
      problem.dimensions[0] += extra_m;
      problem.dimensions[1] += extra_n;
      calls.push_back(problem_values(gemm, problem, gpu));
    }
    const auto pass = [&] {
      for (const Values& call : calls) dispatcher->choose(call);
    };
    const double first_us = microseconds(pass) / 100;
    double later_us = first_us;
    for (int round = 0; round < 100; ++round) later_us = std::min(later_us, microseconds(pass) / 100);
    fmt::print("  {}: {:.1f} us the first time, then {:.0f} ns\n", title, first_us, later_us * 1e3);
  }
}

}  // namespace
}  // namespace wt

int main(int count, char** words) {
  try {
    const wt::Gpu gpu = wt::find_profile("h100").value_or(wt::Gpu());
    if (count == 4 && std::string(words[1]) == "write") {
      wt::write(gpu, words[2], std::stoi(words[3]));
    } else if (count == 4 && std::string(words[1]) == "fill") {
      wt::fill(gpu, words[2], std::stoul(words[3]));
    } else if (count == 3 && std::string(words[1]) == "read") {
      wt::read(gpu, words[2]);
    } else {
      wt::reject("usage: table_scale write FILE WINNERS | fill FILE COUNT | read FILE");
    }
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}
