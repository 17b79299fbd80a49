#include "service/submission.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "tuner/footprint.hpp"
#include "workloads/workload.hpp"

namespace wt {
namespace {

std::string problem_words(const Json& problem) {
  if (!problem.is_object()) reject(R"("problem" must be an object of sizes and options)");
  std::string words;
  for (const auto& [name, value] : problem.items()) {
    if (!is_identifier(name)) reject("{} is not the name of a dimension or an option", quote(name));
    const std::string word = value.is_string() ? value.get<std::string>() : value.dump();
    if (value.is_structured() || word.empty() || word.find_first_of(" \t\r\n=") != std::string::npos)
      reject("{} must be one number or word, not {}", name, quote(word));
    words += fmt::format("{}={} ", name, word);
  }
  return words;
}

std::int64_t calls_of(const Json& shape) {
  const Json calls = shape.value("calls", Json(1));
  if (!calls.is_number_unsigned() && shape.contains("calls")) reject(R"("calls" must be a whole number above 0)");
  const auto count = calls.get<std::uint64_t>();
  if (count < 1 || count > kMaxCalls) reject(R"("calls" must be from 1 to {})", kMaxCalls);
  return static_cast<std::int64_t>(count);
}

Job read_shape(const Json& shape, const Catalog& catalog, const Target& target, Appraiser& appraiser) {
  if (!shape.is_object() || !shape.contains("op") || !shape["op"].is_string() || !shape.contains("problem"))
    reject(R"(a shape is an object with "op" and "problem")");
  for (const auto& [key, value] : shape.items()) {
    if (key != "op" && key != "problem" && key != "calls" && key != "layers")
      reject(R"(a shape has only "op", "problem", "calls" and "layers", not {})", quote(key));
  }
  const Operation& operation = *catalog.at(shape["op"]).operation;
  if (operation.collective) reject("{} is tuned by its ranks together, which the service cannot do", operation.name);
  const Problem problem = parse_problem(operation, problem_words(shape["problem"]));
  check_problem(operation, problem, target.gpu);
  check_footprint(operation, problem_values(operation, problem, target.gpu), target.memory_bytes);
  return {.op = operation.name,
          .problem = problem_text(operation, problem),
          .calls = calls_of(shape),
          .saving_us = appraiser.saving_us(operation, problem)};
}

}  // namespace

Submission read_submission(const Json& shapes, const Catalog& catalog, const Target& target, const Table& table) {
  if (!shapes.is_array()) reject("the body must be an array of shapes, as `warptune shapes --json` prints it");
  Appraiser appraiser(table, target.gpu);
  Submission submission;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    try {
      submission.requests.push_back(read_shape(shapes[i], catalog, target, appraiser));
    } catch (const Error& error) {
      submission.refusals[i] = error.what();
    }
  }
  return submission;
}

}  // namespace wt
