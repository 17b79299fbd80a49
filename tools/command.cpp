#include "tools/command.hpp"

#include <boost/program_options.hpp>
#include <iostream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tuner/coordinator.hpp"
#include "tuner/footprint.hpp"

namespace wt {

namespace po = boost::program_options;

std::optional<std::string> Invocation::text(const std::string& flag) const {
  const auto found = flags.find(flag);
  return found != flags.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<std::int64_t> Invocation::integer(const std::string& flag, std::int64_t least, std::int64_t most) const {
  if (!has(flag)) return std::nullopt;
  const auto number = parse_integer(flags.at(flag));
  if (!number || *number < least || *number > most) {
    reject("--{} must be a whole number from {} to {}, not {}", flag, least, most, quote(flags.at(flag)));
  }
  return number;
}

std::optional<double> Invocation::seconds(const std::string& flag) const {
  if (!has(flag)) return std::nullopt;
  std::string_view given = flags.at(flag);
  if (given.ends_with('s')) given.remove_suffix(1);
  const double number = parse_real(given).value_or(0);
  if (number > 0 && number <= 1e6) return number;
  reject("--{} must be above 0 and at most 1000000 seconds, not {}", flag, quote(flags.at(flag)));
}

const std::string& Invocation::operation_word() const {
  if (words.empty() || (words[0].find('=') != std::string::npos && words[0].find('/') == std::string::npos)) {
    reject("name an operation first: {}, or the path of a folder", join(builtin_operation_names(), ", "));
  }
  return words[0];
}

std::string Invocation::assignments() const { return words.empty() ? "" : join({words.begin() + 1, words.end()}, " "); }

fs::path Invocation::cache_path() const {
  if (auto path = text("cache")) return *path;
  if (auto path = default_cache_path()) return *path;
  reject("name a cache with --cache: neither WARPTUNE_CACHE, XDG_CACHE_HOME nor HOME is set");
}

Table Invocation::read_table() const { return wt::read_table(text("cache")); }

int Invocation::jobs() const { return static_cast<int>(integer("jobs", 1, 1024).value_or(default_jobs())); }

std::optional<std::size_t> Invocation::gpu_memory_bytes() const {
  const auto mebibytes = integer("gpu-memory", kLeastMemoryLimit >> 20, 1 << 24);
  return mebibytes ? std::optional<std::size_t>(*mebibytes << 20) : std::nullopt;
}

int run_command(const Command& command, const std::vector<std::string>& words) {
  po::options_description options("Options", 120);
  for (const Flag& flag : command.flags) {
    if (flag.value_name == nullptr) {
      options.add_options()(flag.name, flag.help);
    } else {
      options.add_options()(flag.name, po::value<std::string>()->value_name(flag.value_name), flag.help);
    }
  }
  options.add_options()("help,h", "show this");

  // An abbreviation that works today would break when a later option shares it.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  Invocation invocation;
  for (const po::option& option : po::command_line_parser(words).options(options).style(style).run().options) {
    const std::string value = option.value.empty() ? "" : option.value[0];
    if (option.position_key >= 0) {
      invocation.words.push_back(value);
    } else if (!option.value.empty() && value.empty()) {
      reject("--{} is empty", option.string_key);
    } else if (!invocation.flags.emplace(option.string_key, value).second) {
      reject("--{} is given twice", option.string_key);
    }
  }
  if (!invocation.has("help")) return command.run(invocation);
  std::cout << "Usage: warptune " << command.name << " " << command.usage << "\n\n"
            << command.summary << ".\n\n"
            << options;
  return 0;
}

Gpu choose_gpu(const Invocation& invocation, const std::vector<Gpu>& known) {
  const auto wanted = invocation.text("gpu");
  std::vector<Gpu> matches;
  for (const Gpu& gpu : known) {
    if (wanted && lower(gpu.name) == lower(*wanted)) return gpu;
    if ((!wanted || answers_to(gpu, *wanted)) && std::ranges::find(matches, gpu) == matches.end())
      matches.push_back(gpu);
  }
  if (wanted && matches.size() == 1) return matches[0];
  try {
    for (const Gpu& gpu : local_gpus()) {
      if (!wanted || answers_to(gpu, *wanted)) return gpu;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCuda) throw;
  }
  if (matches.size() == 1) return matches[0];
  if (matches.size() > 1) reject("choose one of the cache's GPUs with --gpu: {}", names_of(matches));
  if (!wanted) reject("found no GPU; name one, such as --gpu h100");
  return require_profile(*wanted);
}

}  // namespace wt
