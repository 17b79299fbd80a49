#include "tools/report_compare.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/exchange.hpp"
#include "tools/report_data.hpp"
#include "tools/text_table.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxExportBytes = 64 << 20;
constexpr int kSlowerStatus = 2;  // 1 is an error

double threshold_percent(const Invocation& invocation) {
  const std::string given = invocation.text("threshold").value_or("5");
  const double percent = parse_real(given.ends_with('%') ? given.substr(0, given.size() - 1) : given).value_or(-1);
  if (std::isfinite(percent) && percent >= 0) return percent;
  reject("--threshold must be a percentage of 0 or more, not {}", quote(given));
}

std::vector<Winner> read_winners(const fs::path& path) {
  if (is_database(path)) return read_table(path).winners;
  const std::string text = read_file(path, kMaxExportBytes);
  return in_context(path.string(), [&] { return parse_winners(text); });
}

// An export may order a problem's fields differently, or lack an option that came later.
std::string current_spelling(const Table& table, const Winner& winner) {
  if (!table.operations.contains(winner.op)) return winner.problem;
  const Operation& operation = *table.operations.at(winner.op);
  try {
    return problem_text(operation, parse_problem(operation, winner.problem));
  } catch (const Error&) {
    return winner.problem;  // the operation no longer takes it, so it matches nothing
  }
}

// One problem on one GPU. A time of 0 was not measured.
struct Change {
  std::string gpu;
  std::string op;
  std::string problem;
  double old_us = 0;
  double new_us = 0;

  [[nodiscard]] bool has_both() const { return old_us > 0 && new_us > 0; }
  [[nodiscard]] double percent() const { return has_both() ? 100 * (new_us - old_us) / old_us : 0; }
  [[nodiscard]] std::string verdict(double threshold) const {
    if (!has_both()) return old_us > 0 ? "only_old" : "only_new";
    return percent() > threshold ? "slower" : percent() < -threshold ? "faster" : "same";
  }
};

// The worst first.
std::vector<Change> changes_between(const std::vector<Winner>& old_winners, const Table& table) {
  std::map<std::tuple<std::string, int, int, std::string, std::string>, Change> by_problem;
  const auto add = [&](const std::vector<Winner>& winners, double Change::*side) {
    for (const Winner& winner : winners) {
      if (winner.is_fallback || !has_time(winner)) continue;
      const Change blank{winner.gpu.name, winner.op, current_spelling(table, winner)};
      Change& change =
          by_problem.try_emplace({blank.gpu, winner.gpu.arch, winner.gpu.sms, blank.op, blank.problem}, blank)
              .first->second;
      // Rounded as in an export, so that a cache never differs from its own.
      change.*side = winner_json(winner)["time_us"].get<double>();
    }
  };
  add(old_winners, &Change::old_us);
  add(table.winners, &Change::new_us);

  std::vector<Change> changes;
  changes.reserve(by_problem.size());
  for (auto& [key, change] : by_problem) changes.push_back(std::move(change));
  std::ranges::stable_sort(changes, std::greater{}, &Change::percent);
  return changes;
}

}  // namespace

int compare_with_old(const Invocation& invocation) {
  const double threshold = threshold_percent(invocation);
  const std::string& old_path = invocation.flags.at("compare");
  const std::vector<Change> changes = changes_between(read_winners(old_path), invocation.read_table());
  if (std::ranges::none_of(changes, &Change::has_both)) {
    reject("{} and {} have no measured problem in common on any one GPU", old_path, invocation.cache_path().string());
  }

  std::map<std::string, int> counts{{"slower", 0}, {"faster", 0}, {"same", 0}, {"only_old", 0}, {"only_new", 0}};
  const bool has_one_gpu = std::ranges::count(changes, changes[0].gpu, &Change::gpu) == std::ssize(changes);
  TextTable text({"problem", "gpu", "old us", "new us", "change"});
  Json rows = Json::array();
  for (const Change& change : changes) {
    const std::string verdict = change.verdict(threshold);
    ++counts[verdict];
    if (verdict != "same" && verdict != "only_new") {
      text.add({change.op + " " + change.problem, has_one_gpu ? "" : change.gpu, time_cell(change.old_us),
                time_cell(change.new_us),
                change.has_both() ? fmt::format("{:+.1f}% {}", change.percent(), verdict) : "no longer measured"});
    }
    rows.push_back({{"op", change.op},
                    {"problem", assignments_json(change.problem)},
                    {"gpu", change.gpu},
                    {"old_us", change.old_us > 0 ? Json(change.old_us) : Json()},
                    {"new_us", change.new_us > 0 ? Json(change.new_us) : Json()},
                    {"change_percent", change.has_both() ? Json(change.percent()) : Json()},
                    {"verdict", verdict}});
  }
  if (invocation.has("json")) {
    fmt::print("{}", json_text({{"threshold_percent", threshold}, {"counts", counts}, {"problems", std::move(rows)}}));
  } else {
    text.print();
    fmt::print("{} slower, {} faster, {} within {:g}%; {} no longer measured, {} new.\n", counts["slower"],
               counts["faster"], counts["same"], threshold, counts["only_old"], counts["only_new"]);
  }
  return counts["slower"] > 0 ? kSlowerStatus : 0;
}

}  // namespace wt
