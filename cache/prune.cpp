#include "cache/prune.hpp"

#include <limits>
#include <unordered_set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/revalidate.hpp"
#include "cache/schema.hpp"

namespace wt {
namespace {

// The same for configs that share a cubin. The operation must have the measurement's template.
std::string compiled_part(const Operation& operation, const Measurement& measurement) {
  const Template& kernel = operation.templates[index_of(operation.templates, measurement.template_name).value_or(0)];
  const auto words = split(measurement.config, " ");
  std::string part = kernel.name;
  for (std::size_t i = 0; i < std::min(words.size(), kernel.parameters.size()); ++i) {
    if (!kernel.parameters[i].at_launch) part.append(" ").append(words[i]);
  }
  return part;
}

// Winners and measurements come first, since those that stay decide which cubins do.
class Pruner {
 public:
  Pruner(const Cache& cache, const PruneSettings& settings)
      : cache_(cache), database_(cache.database()), settings_(settings), useful_cubins_(settings.shared_cubins) {
    for (const std::string& name : cache.operation_names()) {
      History& history = histories_[name];
      history.current = cache.operation(name);
      history.dispatched_revision = history.current->revision;
      Query last = database_.query("SELECT max(rowid) FROM measurements WHERE op = ? AND revision = ?", name,
                                   history.dispatched_revision);
      history.last_known_row = last.next() ? last.integer() : 0;
    }
    for (const OperationPtr& source : settings.sources) {
      histories_[source->name].current = source;
      histories_[source->name].last_known_row = std::numeric_limits<std::int64_t>::max();
    }
  }

  std::size_t prune_winners() {
    std::size_t count = 0;
    for (const Winner& winner : cache_.winners()) {
      if (keeps(winner)) {
        winning_cubins_.emplace(winner.cubin_key, winner.compiler);
        continue;
      }
      remove(fmt::format("winners WHERE gpu = {} AND op = ? AND is_fallback = ? AND problem = ?", kGpuId),
             winner.gpu.name, winner.gpu.arch, winner.gpu.sms, winner.op, winner.is_fallback, winner.problem);
      ++count;
    }
    return count;
  }

  std::size_t prune_measurements() {
    std::vector<std::int64_t> stale;
    const std::string sql = fmt::format(
        "SELECT rowid, fingerprint, compiler, revision, template, config FROM measurements "
        "WHERE gpu = {} AND op = ? AND problem = ? ORDER BY rowid",
        kGpuId);
    for (const ProblemKey& key : cache_.measured_problems()) {
      Trail trail{kept_kernels_[kernel_family(key)]};
      for (Query row = database_.query(sql, key.gpu.name, key.gpu.arch, key.gpu.sms, key.op, key.problem);
           row.next();) {
        const std::int64_t id = row.integer();
        if (!keeps(key, id, {row.text(), row.text(), row.text(), row.text(), row.text()}, trail)) stale.push_back(id);
      }
    }
    return remove_rows("measurements", stale);
  }

  std::size_t prune_cubins() {
    std::vector<std::int64_t> unused;
    for (Query row = database_.query("SELECT rowid, key, compiler FROM cubins"); row.next();) {
      const std::int64_t id = row.integer();
      const std::string key = row.text();
      const std::string compiler = row.text();
      const bool is_useful = is_current(compiler) && useful_cubins_.contains(key);
      if (!is_useful && !winning_cubins_.contains({key, compiler})) unused.push_back(id);
    }
    return remove_rows("cubins", unused);
  }

 private:
  struct History {
    OperationPtr current;
    std::string dispatched_revision;
    // Later measurements may be of an edit that has no winner yet, which only its folder can tell.
    std::int64_t last_known_row = 0;
  };

  // A fingerprint takes long to make. Once a problem's measurement holds, so do its later ones of the same revision and
  // template, and those need a look only for their cubins.
  struct Trail {
    std::unordered_set<std::string>& kernels;  // whose cubins are known to be useful
    std::set<std::string> holding_sources;
  };

  // The same for problems that share their cubins.
  std::string kernel_family(const ProblemKey& key) {
    const OperationPtr& operation = histories_[key.op].current;
    std::string_view options = key.problem;
    for (std::size_t i = 0; operation && i < operation->dimensions.size(); ++i)
      options.remove_prefix(std::min(options.find(' ', 1), options.size()));
    return fmt::format("{} {} {}", key.gpu.arch, key.op, options);
  }

  bool keeps(const Winner& winner) {
    const History& history = histories_[winner.op];
    const auto offered = winner.is_fallback ? std::nullopt : offered_by(history.current, winner);
    if (offered) use_cubins_of(*history.current, *offered);
    return offered || winner.revision == history.dispatched_revision;
  }

  bool keeps(const ProblemKey& key, std::int64_t row, const Measurement& measurement, Trail& trail) {
    if (!is_current(measurement.compiler)) return false;
    const std::string source = measurement.revision + measurement.template_name;
    const History& history = histories_[key.op];
    if (trail.holding_sources.contains(source) && trail.kernels.contains(compiled_part(*history.current, measurement)))
      return true;
    const Winner candidate{.gpu = key.gpu,
                           .problem = key.problem,
                           .template_name = measurement.template_name,
                           .config = measurement.config};
    const auto offered = offered_by(history.current, candidate);
    if (!offered || offered->record.fingerprint != measurement.fingerprint) return row > history.last_known_row;
    use_cubins_of(*history.current, *offered);
    trail.kernels.insert(compiled_part(*history.current, measurement));
    if (measurement.revision == history.current->revision) trail.holding_sources.insert(source);
    return true;
  }

  static std::optional<ResolvedWinner> offered_by(const OperationPtr& operation, const Winner& record) {
    return operation ? if_offered(*operation, record) : std::nullopt;
  }

  // Tuning another shape would compile these again.
  void use_cubins_of(const Operation& operation, const ResolvedWinner& kernel) {
    useful_cubins_.insert(kernel.record.cubin_key);
    const Values values = option_values(kernel.problem.options, kernel.record.gpu);
    useful_cubins_.insert(compile_job(operation, operation.reference, values).key);
  }

  [[nodiscard]] bool is_current(const std::string& compiler) const {
    return !settings_.compiler || compiler == *settings_.compiler;
  }

  void remove(const std::string& rows, const auto&... arguments) const {
    if (!settings_.is_dry_run) database_.execute("DELETE FROM " + rows, arguments...);
  }

  [[nodiscard]] std::size_t remove_rows(const std::string& table, const std::vector<std::int64_t>& ids) const {
    for (const std::int64_t id : ids) remove(table + " WHERE rowid = ?", id);
    return ids.size();
  }

  const Cache& cache_;
  const Database& database_;
  const PruneSettings& settings_;
  std::map<std::string, History> histories_;
  std::set<std::pair<std::string, std::string>> winning_cubins_;  // keys and compilers
  std::set<std::string> useful_cubins_;
  std::map<std::string, std::unordered_set<std::string>> kept_kernels_;  // by kernel family
};

}  // namespace

Pruned prune(const Cache& cache, const PruneSettings& settings) {
  const Database& database = cache.database();
  Pruned pruned;
  database.transaction(settings.is_dry_run ? Database::Mode::kRead : Database::Mode::kWrite, [&] {
    Pruner pruner(cache, settings);
    pruned = {pruner.prune_winners(), pruner.prune_measurements(), pruner.prune_cubins()};
  });
  if (!settings.is_dry_run && database.number("PRAGMA freelist_count") > 0) database.execute_script("VACUUM");
  return pruned;
}

}  // namespace wt
