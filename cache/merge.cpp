#include "cache/merge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cache/schema.hpp"

namespace wt {
namespace {

// Each transaction waits for the disk, and keeps other writers waiting.
constexpr std::size_t kRowsInTransaction = 20'000;

bool prevails(const Measurement& a, const Measurement& b) {
  const auto rank = [](const Measurement& m) {
    using enum Outcome;
    constexpr std::array kOrder{kWrong, kFault, kTimeout, kNoCompile, kNoLaunch, kOk};
    const auto& [outcome, time_us, detail] = m.verdict;
    // A timeout's time is the deadline that it overran, and the longer one says more.
    return std::tuple(std::ranges::find(kOrder, outcome) - kOrder.begin(), outcome == kOk ? time_us : -time_us,
                      std::string_view(detail), std::string_view(m.revision), std::string_view(m.config));
  };
  return rank(a) < rank(b);
}

void merge_problem(const Cache& cache, const ProblemKey& key, const std::vector<Measurement>& measurements) {
  std::map<std::pair<std::string, std::string>, Measurement> known;
  for (const Measurement& m : cache.measurements(key)) known[{m.fingerprint, m.compiler}] = m;
  std::vector<Measurement> added;
  for (const Measurement& m : measurements) {
    const auto old = known.find({m.fingerprint, m.compiler});
    if (old == known.end()) {
      added.push_back(m);
    } else if (prevails(m, old->second)) {
      cache.database().execute(
          fmt::format("UPDATE measurements SET revision = ?, config = ?, outcome = ?, time_us = ?, detail = ? "
                      "WHERE gpu = {} AND op = ? AND problem = ? AND fingerprint = ? AND compiler = ?",
                      kGpuId),
          m.revision, m.config, name_of(m.verdict.outcome), m.verdict.time_us, m.verdict.detail, key.gpu.name,
          key.gpu.arch, key.gpu.sms, key.op, key.problem, m.fingerprint, m.compiler);
    }
  }
  cache.put_measurements(key, added);
}

}  // namespace

void merge_measurements(const Cache& cache, const MeasuredProblems& problems) {
  for (auto next = problems.begin(); next != problems.end();) {
    cache.write_together([&] {
      for (std::size_t rows = 0; next != problems.end() && rows < kRowsInTransaction; ++next) {
        merge_problem(cache, next->first, next->second);
        rows += next->second.size();
      }
    });
  }
}

}  // namespace wt
