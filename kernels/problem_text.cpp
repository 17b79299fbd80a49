// Problems as the command line, the cache and the exports spell them.
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/problem.hpp"

namespace wt {
namespace {

constexpr std::size_t kMaxProblems = 100'000;

std::int64_t parse_size(const Dimension& dimension, std::string_view text) {
  const auto size = parse_integer(text);
  if (!size || *size < 0 || *size > dimension.max) {
    reject("{} must be a whole number from 0 to {}, not {}", dimension.name, dimension.max, quote(text));
  }
  return *size;
}

std::int64_t parse_choice(const Option& option, std::string_view text) {
  auto index = index_of(option.choices, text);
  if (!index) index = index_of(option.choices, lower(text));
  if (!index) reject("{} must be one of {}, not {}", option.name, names_of(option.choices), quote(text));
  return option.choices[*index].value;
}

const std::string& choice_name(const Option& option, std::int64_t value) {
  const auto found = std::ranges::find(option.choices, value, &Choice::value);
  if (found == option.choices.end()) reject("the default of {} is none of its values", option.name);
  return found->name;
}

std::int64_t missing_size(const Operation& operation, std::size_t index, const Values& values, Missing missing) {
  const Dimension& dimension = operation.dimensions[index];
  if (dimension.default_value) return parse_size(dimension, std::to_string((*dimension.default_value)(values)));
  if (missing == Missing::kIsError && dimension.lookup != LookupRole::kIgnored) {
    reject("{} needs a size for {}, such as {}={}", operation.name, dimension.name, dimension.name, dimension.example);
  }
  return dimension.example;
}

std::string dimension_word(const Operation& operation, const Problem& problem, std::size_t index) {
  return fmt::format("{}={}", operation.dimensions[index].name, problem.dimensions[index]);
}

bool is_default(const Dimension& dimension, std::int64_t size, const Values& values) {
  try {
    return dimension.default_value && (*dimension.default_value)(values) == size;
  } catch (const Error&) {
    return false;  // the formula has no value for this problem
  }
}

}  // namespace

Problem parse_problem(const Operation& operation, std::string_view text, Missing missing) {
  Values values;
  SlotSet given;
  for (const auto& [name, value] : parse_assignments(text)) {
    const std::string key = lower(name);
    const auto dimension = index_of(operation.dimensions, key);
    const auto option = index_of(operation.options, key);
    if (!dimension && !option) {
      reject("{} has no dimension or option {}; dimensions: {}; options: {}", operation.name, quote(name),
             names_of(operation.dimensions), operation.options.empty() ? "none" : names_of(operation.options));
    }
    const std::size_t slot = dimension ? slot::dimension(*dimension) : slot::option(*option);
    if (given[slot]) reject("{} is given twice", key);
    given.set(slot);
    values[slot] = dimension ? parse_size(operation.dimensions[*dimension], value)
                             : parse_choice(operation.options[*option], value);
  }

  Problem problem;
  for (std::size_t i = 0; i < operation.options.size(); ++i) {
    if (!given[slot::option(i)]) values[slot::option(i)] = operation.options[i].default_value(values);
    problem.options[i] = values[slot::option(i)];
  }
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
    if (!given[slot::dimension(i)]) values[slot::dimension(i)] = missing_size(operation, i, values, missing);
    problem.dimensions[i] = values[slot::dimension(i)];
  }
  return problem;
}

std::vector<Problem> parse_problems(const Operation& operation, std::string_view text, Missing missing) {
  std::vector<std::string> texts{""};
  for (const auto& [name, list] : parse_assignments(text)) {
    const auto values = split(list, ",");
    if (values.empty()) reject("{} has no value", quote(name));
    if (texts.size() * values.size() > kMaxProblems) reject("these lists make more than {} problems", kMaxProblems);
    if (std::ranges::any_of(values, [](std::string_view value) { return value.size() > 1 && value[0] == '0'; })) {
      reject("{} is ambiguous: commas separate values, so write numbers without them", quote(list));
    }
    std::vector<std::string> longer;
    for (const std::string& start : texts) {
      for (const std::string_view value : values) longer.push_back(fmt::format("{} {}={}", start, name, value));
    }
    texts = std::move(longer);
  }
  std::vector<Problem> problems;
  problems.reserve(texts.size());
  for (const std::string& one : texts) problems.push_back(parse_problem(operation, one, missing));
  return problems;
}

Options parse_options(const Operation& operation, std::string_view text) {
  for (const auto& [name, value] : parse_assignments(text)) {
    if (index_of(operation.dimensions, name))
      reject("{} is a dimension, which each launch takes from its arguments", name);
  }
  return parse_problem(operation, text, Missing::kIsExample).options;
}

std::string options_text(const Operation& operation, const Options& options) {
  std::vector<std::string> words;
  for (std::size_t i = 0; i < operation.options.size(); ++i) {
    words.push_back(operation.options[i].name + "=" + choice_name(operation.options[i], options[i]));
  }
  return join(words, " ");
}

std::string problem_text(const Operation& operation, const Problem& problem) {
  std::vector<std::string> words;
  words.reserve(operation.dimensions.size() + 1);
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) words.push_back(dimension_word(operation, problem, i));
  if (!operation.options.empty()) words.push_back(options_text(operation, problem.options));
  return join(words, " ");
}

std::string brief_text(const Operation& operation, const Problem& problem) {
  Values values = option_values(problem.options, Gpu());
  std::ranges::copy(problem.dimensions, &values[slot::dimension(0)]);
  std::vector<std::string> words;
  for (std::size_t i = 0; i < operation.dimensions.size(); ++i) {
    if (!is_default(operation.dimensions[i], problem.dimensions[i], values))
      words.push_back(dimension_word(operation, problem, i));
  }
  for (std::size_t i = 0; i < operation.options.size(); ++i) {
    const Option& option = operation.options[i];
    if (i == 0 || problem.options[i] != option.default_value(values)) {
      words.push_back(option.name + "=" + choice_name(option, problem.options[i]));
    }
  }
  return join(words, " ");
}

std::string title_of(const Operation& operation, const Problem& problem) {
  return operation.name + " " + brief_text(operation, problem);
}

}  // namespace wt
