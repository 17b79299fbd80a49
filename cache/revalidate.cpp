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

ResolvedWinner make_fallback(const Operation& operation, const Gpu& gpu, const Options& options, const Config& config) {
  const std::string text = options_text(operation, options);
  ResolvedWinner fallback = make_winner(operation, gpu, parse_problem(operation, text, Missing::kIsExample), config);
  fallback.record.problem = text;
  fallback.record.is_fallback = true;
  return fallback;
}

bool is_usual_fallback(const Operation& operation, const Winner& fallback) {
  const auto usual = fallback_config(operation, parse_options(operation, fallback.problem), fallback.gpu);
  return usual && fallback.template_name == template_of(operation, *usual).name &&
         fallback.config == config_text(operation, *usual);
}

ResolvedWinner revalidate(const Operation& operation, const Winner& winner) {
  const Problem problem =
      parse_problem(operation, winner.problem, winner.is_fallback ? Missing::kIsExample : Missing::kIsError);
  if (!winner.is_fallback) check_problem(operation, problem, winner.gpu);
  Values values = problem_values(operation, problem, winner.gpu);
  const Config config = parse_config(operation, winner.template_name, winner.config, &values);
  if (const Constraint* broken = broken_requirement(operation, config, values)) {
    reject("{} {} cannot run: {}", winner.template_name, winner.config, broken->complaint);
  }
  if (winner.is_fallback && !template_of(operation, config).is_general)
    reject("{} is no general template", winner.template_name);
  ResolvedWinner resolved = winner.is_fallback ? make_fallback(operation, winner.gpu, problem.options, config)
                                               : make_winner(operation, winner.gpu, problem, config);
  Winner& record = resolved.record;
  if (record.fingerprint == winner.fingerprint && winner.origin != Origin::kPredicted) {
    record.origin = winner.origin;
    record.time_us = winner.time_us;
    record.default_us = winner.default_us;
    record.baseline_us = winner.baseline_us;
    record.library = winner.library;
    record.library_us = winner.library_us;
  }
  return resolved;
}

std::optional<ResolvedWinner> if_offered(const Operation& operation, const Winner& winner) {
  try {
    return revalidate(operation, winner);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    return std::nullopt;
  }
}

bool outranks(const Winner& a, const Winner& b) {
  const double a_us = a.least_us();
  const double b_us = b.least_us();
  return std::tie(b.origin, a_us, a.time_us, a.template_name, a.config, a.library, b.baseline_us, b.default_us) <
         std::tie(a.origin, b_us, b.time_us, b.template_name, b.config, b.library, a.baseline_us, a.default_us);
}

}  // namespace wt
