#include "service/batch.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/json.hpp"
#include "cache/shapes_text.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxOutputBytes = 64 << 20;

// Nothing, where the run ended before it had printed them.
Json read_results(const fs::path& path) {
  try {
    return parse_json(read_file(path, kMaxOutputBytes));
  } catch (const Error&) {
    return Json::array();
  }
}

}  // namespace

Batch::Batch(const TuneCommand& command, const Catalog& catalog, std::vector<Job> jobs)
    : jobs_(std::move(jobs)), results_(command.folder / "tune.json"), log_(command.folder / "tune.log") {
  std::vector<std::string> words{command.program, "tune"};
  std::vector<ShapeRow> rows;
  try {
    // A job may be older than its operation's latest revision.
    const auto& [operation, word] = catalog.at(jobs_[0].op);
    words.push_back(word);
    for (Job& job : jobs_) {
      job.problem = problem_text(*operation, parse_problem(*operation, job.problem));
      rows.push_back({job.op, job.problem, job.calls});
    }
  } catch (const Error& error) {
    refusal_ = error.what();
    return;
  }
  const fs::path shapes = command.folder / "tune.csv";
  write_file(shapes, shapes_csv(rows));
  words.insert(words.end(), {"--shapes", shapes, "--json"});
  for (const auto* flags : {&command.flags, jobs_[0].pass == Pass::kQuick ? &command.quick_flags : &command.full_flags})
    words.insert(words.end(), flags->begin(), flags->end());
  process_.emplace(words, results_, log_);
}

std::string Batch::last_words() {
  if (!process_) return refusal_;
  const std::string log = read_file(log_, kMaxOutputBytes);
  const auto lines = split(log, "\n");
  return fmt::format("tune ended with status {}: {}", process_->status().value_or(0),
                     lines.empty() ? "it said nothing" : lines.back());
}

std::vector<std::string> Batch::errors() {
  const Json results = process_ ? read_results(results_) : Json::array();
  std::vector<std::string> errors;
  for (const Job& job : jobs_) {
    const Json problem = assignments_json(job.problem);
    const auto result =
        std::find_if(results.begin(), results.end(), [&](const Json& row) { return row.at("problem") == problem; });
    errors.push_back(result != results.end() ? result->value("error", "") : last_words());
  }
  return errors;
}

}  // namespace wt
