#include "cache/revalidate.hpp"

#include <tuple>

#include "base/error.hpp"

namespace wt {

ResolvedWinner make_winner(const Operation& operation, const Gpu& gpu, const Problem& problem, const Config& config) {
  const Values values = with_parameters(config, problem_values(operation, problem, gpu));
  const Template& kernel = template_of(operation, config);
  return {{.gpu = gpu,
           .op = operation.name,
           .problem = problem_text(operation, problem),
           .template_name = kernel.name,
           .config = config_text(operation, config),
           .fingerprint = fingerprint(operation, config, values),
           .revision = operation.revision,
           .cubin_key = compile_job(operation, kernel, values).key},
          problem,
          config};
}

ResolvedWinner revalidate(const Operation& operation, const Winner& winner) {
  const Problem problem = parse_problem(operation, winner.problem);
  check_problem(operation, problem, winner.gpu);
  Values values = problem_values(operation, problem, winner.gpu);
  const Config config = parse_config(operation, winner.template_name, winner.config, &values);
  if (const Constraint* broken = broken_requirement(operation, config, values)) {
    reject("{} {} cannot run: {}", winner.template_name, winner.config, broken->complaint);
  }
  ResolvedWinner resolved = make_winner(operation, winner.gpu, problem, config);
  Winner& record = resolved.record;
  if (record.fingerprint == winner.fingerprint && winner.origin != Origin::kPredicted) {
    record.origin = winner.origin;
    record.time_us = winner.time_us;
    record.default_us = winner.default_us;
    record.baseline_us = winner.baseline_us;
  }
  return resolved;
}

bool outranks(const Winner& a, const Winner& b) {
  return std::tie(b.origin, a.time_us, a.template_name, a.config, b.baseline_us, b.default_us) <
         std::tie(a.origin, b.time_us, b.template_name, b.config, a.baseline_us, a.default_us);
}

}  // namespace wt
