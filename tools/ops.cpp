#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/json.hpp"
#include "tools/command.hpp"
#include "tools/lookup.hpp"
#include "tools/text_table.hpp"

namespace wt {
namespace {

std::string shown(const Formula& formula) {
  return formula.text().empty() ? std::to_string(formula(Values())) : formula.text();
}

Json describe(const Operation& operation) {
  Json json{{"name", operation.name},    {"description", operation.description}, {"dimensions", Json::array()},
            {"options", Json::object()}, {"arguments", Json::object()},          {"templates", Json::object()}};
  for (const Dimension& dimension : operation.dimensions) json["dimensions"].push_back(dimension.name);
  for (const Option& option : operation.options) {
    for (const Choice& choice : option.choices) json["options"][option.name].push_back(choice.name);
  }
  for (const Argument& argument : operation.arguments) {
    Json& entry = json["arguments"][argument.name];
    entry = {{"dtype", shown(argument.dtype)},
             {"shape", Json::array()},
             {"access", std::array{"in", "out", "inout"}[static_cast<std::size_t>(argument.access)]},
             {"when", argument.present.text()}};
    for (const Formula& extent : argument.shape) entry["shape"].push_back(shown(extent));
  }
  for (const Template& kernel : operation.templates) {
    Json& entry = json["templates"][kernel.name] = Json::object();
    for (const Parameter& parameter : kernel.parameters) entry[parameter.name] = parameter.values;
  }
  return json;
}

void print_details(const Operation& operation) {
  fmt::print("{}: {}\n\ndimensions: {}\n", operation.name, operation.description, names_of(operation.dimensions));
  for (const Option& option : operation.options) {
    const std::string& rule = option.default_value.text();
    fmt::print("option {}: {} (default: {})\n", option.name, names_of(option.choices),
               rule.empty() ? option.choices[0].name : rule);
  }
  fmt::print("\n");
  TextTable arguments({"argument", "access", "dtype", "shape", "when"});
  const Json json = describe(operation);
  for (const auto& [name, entry] : json["arguments"].items()) {
    arguments.add({name, entry["access"], entry["dtype"], "[" + join(entry["shape"], ", ") + "]", entry["when"]});
  }
  arguments.print();
  for (const Template& kernel : operation.templates) {
    fmt::print("\ntemplate {}\n", kernel.name);
    for (const Parameter& parameter : kernel.parameters)
      fmt::print("  {}: {}\n", parameter.name, fmt::join(parameter.values, ", "));
  }
}

int ops(const Invocation& invocation) {
  // It is useful before anything is tuned.
  const auto cache = default_cache_path();
  const Table table = invocation.has("cache") || (cache && fs::exists(*cache)) ? invocation.read_table() : Table();
  std::vector<std::string> names = invocation.words;
  if (names.empty()) {
    names = builtin_operation_names();
    for (const auto& [name, operation] : table.operations) {
      if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }

  Json all = Json::array();
  TextTable list({"operation", "dimensions", "templates", "winners", "description"});
  for (const std::string& name : names) {
    const auto [dispatched, current] = operation_revisions(table, name);
    const Operation& operation = current ? *current : *dispatched;
    const auto winners =
        std::ranges::count_if(table.winners, [&](const Winner& w) { return w.op == operation.name && !w.is_fallback; });
    all.push_back(describe(operation));
    all.back()["winners"] = winners;
    if (invocation.has("json")) continue;
    if (invocation.words.empty()) {
      list.add({operation.name, names_of(operation.dimensions), names_of(operation.templates), std::to_string(winners),
                operation.description});
    } else {
      print_details(operation);
    }
  }
  if (invocation.has("json")) fmt::print("{}", json_text(all));
  list.print();
  return 0;
}

}  // namespace

Command ops_command() {
  return {"ops",
          "[OP...]",
          "List the operations, or show the options, arguments and parameters of some",
          {kCacheFlag, kJsonFlag},
          ops};
}

}  // namespace wt
