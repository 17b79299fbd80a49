#include "runtime/relevant_winners.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "cache/places.hpp"
#include "cache/schema.hpp"
#include "runtime/selector.hpp"

namespace wt {
namespace {

// Walks the indexes of one GPU's winners as a Selector walks its points, and notes the problems that it passes.
class Walk {
 public:
  Walk(const Database& database, const Gpu& gpu, std::set<std::string>& problems)
      : database_(database), problems_(problems) {
    Query row = database.query(fmt::format("SELECT {}", kGpuId), gpu.name, gpu.arch, gpu.sms);
    gpu_ = row.next() ? row.integer() : 0;
  }

  void through_sample(std::int64_t kind) {
    std::int64_t lot = std::numeric_limits<std::int64_t>::min();
    for (std::size_t configs = 0; configs < kSampledConfigs; ++configs, ++lot) {
      Query row = database_.query(
          "SELECT config_lot, problem FROM winners INDEXED BY winners_by_lot "
          "WHERE gpu = ? AND kind = ? AND config_lot >= ? ORDER BY config_lot, problem_lot",
          gpu_, kind, lot);
      if (!row.next()) return;
      lot = row.integer();
      problems_.insert(row.text());
      if (lot == std::numeric_limits<std::int64_t>::max()) return;
    }
  }

  void around(const Place& place) {
    in_family(place, place.family, Selector::kReachInOwnFamily);
    for (const char* side : {"< ? ORDER BY family DESC", "> ? ORDER BY family"}) {
      std::string family = place.family;
      for (std::ptrdiff_t count = 0; count < Selector::kNearFamilies; ++count) {
        Query row =
            database_.query(fmt::format("SELECT family {} {}", kByFamily, side), gpu_, place.kind, Blob{family});
        if (!row.next()) break;
        family = row.text();
        in_family(place, family, Selector::kReachInOtherFamilies);
      }
    }
  }

 private:
  static constexpr const char* kByFamily =
      "FROM winners INDEXED BY winners_by_place WHERE gpu = ? AND kind = ? AND family";

  // Problems that differ only in ignored dimensions count as one.
  void in_family(const Place& place, const std::string& family, std::ptrdiff_t reach) {
    for (const char* side : {"< ? ORDER BY size DESC", ">= ? ORDER BY size"}) {
      Query row = database_.query(fmt::format("SELECT size, problem {} = ? AND size {}", kByFamily, side), gpu_,
                                  place.kind, Blob{family}, Blob{place.size});
      std::optional<std::string> last;
      for (std::ptrdiff_t sizes = 0; row.next();) {
        const std::string size = row.text();
        if (std::exchange(last, size) != size && ++sizes > reach) break;
        problems_.insert(row.text());
      }
    }
  }

  const Database& database_;
  std::set<std::string>& problems_;
  std::int64_t gpu_;
};

}  // namespace

std::vector<Winner> relevant_winners(const Cache& cache, const Operation& operation, const Gpu& gpu,
                                     const std::vector<Problem>& problems) {
  const auto current_winner = [&](const Gpu& owner, const std::string& problem, bool is_fallback) {
    const auto winner = cache.winner({owner, operation.name, problem}, is_fallback);
    return winner && winner->revision == operation.revision ? winner : std::nullopt;
  };
  std::vector<Gpu> owners = cache.gpus();
  std::erase_if(owners, [&](const Gpu& owner) { return owner.arch != gpu.arch; });
  std::set<std::string> passed;
  std::set<std::string> option_sets;
  std::vector<Walk> walks;
  walks.reserve(owners.size());
  for (const Gpu& owner : owners) walks.emplace_back(cache.database(), owner, passed);

  const bool ignores_none = std::ranges::count(operation.dimensions, LookupRole::kIgnored, &Dimension::lookup) == 0;
  // A problem's own winner is its answer, unless another differs from it only in a dimension that lookup ignores.
  const auto is_settled = [&](const Problem& problem, const std::string& text) {
    const auto own = ignores_none ? current_winner(gpu, text, false) : std::nullopt;
    Values values = problem_values(operation, problem, gpu);
    return own &&
           broken_requirement(operation, parse_config(operation, own->template_name, own->config), values) == nullptr;
  };
  for (const Problem& problem : problems) {
    const std::string text = problem_text(operation, problem);
    if (is_settled(problem, text)) {
      passed.insert(text);
      continue;
    }
    const Place place(operation.name, operation.revision, roles_text(operation), text);
    const bool is_new_kind = option_sets.insert(options_text(operation, problem.options)).second;
    for (Walk& walk : walks) {
      if (is_new_kind) walk.through_sample(place.kind);
      walk.around(place);
    }
  }

  // Every GPU's winner of each problem, since one can hide another.
  std::vector<Winner> winners;
  for (const Gpu& owner : owners) {
    for (const bool is_fallback : {false, true}) {
      for (const std::string& problem : is_fallback ? option_sets : passed) {
        if (auto winner = current_winner(owner, problem, is_fallback)) winners.push_back(std::move(*winner));
      }
    }
  }
  return winners;
}

}  // namespace wt
