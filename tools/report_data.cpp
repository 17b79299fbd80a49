#include "tools/report_data.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "tools/report_search.hpp"
#include "tools/text_table.hpp"

namespace wt {
namespace {

// The dimension that varies from call to call, or else the first.
std::size_t axis_of(const Operation& operation) {
  const auto nearest = std::ranges::find(operation.dimensions, LookupRole::kNearest, &Dimension::lookup);
  return nearest != operation.dimensions.end() ? nearest - operation.dimensions.begin() : 0;
}

// What the problems on one curve have in common.
std::string family_of(const std::string& name, const std::string& axis) {
  std::vector<std::string> words;
  for (const std::string_view word : split(name, " ")) {
    if (!word.starts_with(axis + "=")) words.emplace_back(word);
  }
  return join(words, " ");
}

Json winner_entry(const Operation& operation, const Problem& problem, const Winner& winner) {
  Json entry{{"name", brief_text(operation, problem)},
             {"origin", name_of(winner.origin)},
             {"template", winner.template_name},
             {"config", winner.config}};
  if (!has_time(winner)) return entry;
  if (!winner.library.empty()) entry.update({{"library", winner.library}, {"library_us", winner.library_us}});

  const Json record = winner_json(winner);
  for (const char* time : {"time_us", "default_us", "baseline_us"}) entry[time] = record[time];
  if (const std::size_t axis = axis_of(operation); axis < operation.dimensions.size()) {
    entry["family"] = family_of(entry["name"], operation.dimensions[axis].name);
    entry["size"] = problem.dimensions[axis];
  }
  const Roofline roofline(operation, problem, winner.gpu, winner.time_us);
  const Values values = problem_values(operation, problem, winner.gpu);
  entry["gbs"] = roofline.gbs;
  entry["tflops"] = roofline.tflops;
  entry["peak_tflops"] = peak_flops_per_us(operation, values, winner.gpu) / 1e6;
  entry["share"] = roofline.share;
  return entry;
}

// One operation on one GPU.
struct Section {
  Gpu gpu;
  std::string op;
  std::vector<const Winner*> winners;
  std::map<std::string, Json> searches;  // by problem
};

Json section_json(Section section, const Operation* operation) {
  Json json{{"op", section.op},
            {"gpu", section.gpu.name},
            {"gpu_sms", section.gpu.sms},
            {"gpu_gbs", section.gpu.bandwidth_gbs},
            {"problems", Json::array()}};
  if (operation != nullptr) {
    if (!operation->dimensions.empty()) json["axis"] = operation->dimensions[axis_of(*operation)].name;
    if (operation->baseline) json["baseline"] = operation->baseline->library;
    std::map<Problem, const Winner*> sorted;
    for (const Winner* winner : section.winners) sorted[parse_problem(*operation, winner->problem)] = winner;
    for (const auto& [problem, winner] : sorted) {
      Json entry = winner_entry(*operation, problem, *winner);
      if (auto search = section.searches.extract(winner->problem)) entry["search"] = std::move(search.mapped());
      json["problems"].push_back(std::move(entry));
    }
  }
  // A search that was cut short, or that rejected every candidate, left no winner.
  for (const auto& [problem, search] : section.searches) {
    json["problems"].push_back({{"name", problem}, {"search", search}});
  }
  return json;
}

}  // namespace

Json report_data(const Cache& cache) {
  const Table table = cache.read_table();
  const auto operation_called = [&](const std::string& name) {
    return table.operations.contains(name) ? table.operations.at(name).get() : nullptr;
  };
  std::map<std::tuple<std::string, std::string, int, int>, Section> sections;
  const auto section_of = [&](const Gpu& gpu, const std::string& op) -> Section& {
    return sections.try_emplace({op, gpu.name, gpu.arch, gpu.sms}, Section{gpu, op}).first->second;
  };
  for (const Winner& winner : table.winners) {
    if (!winner.is_fallback) section_of(winner.gpu, winner.op).winners.push_back(&winner);
  }
  for (const ProblemKey& key : cache.measured_problems()) {
    std::vector<Measurement> measurements = cache.measurements(key);
    if (measurements.empty()) continue;  // another process pruned them
    section_of(key.gpu, key.op).searches[key.problem] =
        search_summary(std::move(measurements), operation_called(key.op));
  }

  Json data = Json::array();
  for (auto& [key, section] : sections) {
    const Operation* operation = operation_called(section.op);
    data.push_back(section_json(std::move(section), operation));
  }
  return data;
}

}  // namespace wt
