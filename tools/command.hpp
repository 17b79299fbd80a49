#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cache/cache.hpp"

namespace wt {

// An option of the command line. One with no `value_name` is a switch.
struct Flag {
  const char* name;
  const char* value_name;
  const char* help;
};

inline constexpr Flag kCacheFlag{"cache", "FILE",
                                 "the cache or table (default: WARPTUNE_CACHE, or under XDG_CACHE_HOME)"};
inline constexpr Flag kJsonFlag{"json", nullptr, "print the results as JSON"};
inline constexpr Flag kJobsFlag{"jobs", "N", "compiler processes (default: one for each core)"};

struct Invocation {
  std::vector<std::string> words;
  std::map<std::string, std::string> flags;

  [[nodiscard]] bool has(const std::string& flag) const { return flags.contains(flag); }
  [[nodiscard]] std::optional<std::string> text(const std::string& flag) const;
  [[nodiscard]] std::optional<std::int64_t> integer(const std::string& flag, std::int64_t least,
                                                    std::int64_t most) const;
  [[nodiscard]] std::optional<double> seconds(const std::string& flag) const;

  // Of `OP NAME=VALUE...`.
  [[nodiscard]] const std::string& operation_word() const;
  [[nodiscard]] std::string assignments() const;

  [[nodiscard]] fs::path cache_path() const;
  // Empty where the default cache does not exist yet.
  [[nodiscard]] Table read_table() const;
  [[nodiscard]] int jobs() const;
  [[nodiscard]] std::optional<std::size_t> gpu_memory_bytes() const;
};

struct Command {
  const char* name;
  const char* usage;
  const char* summary;
  std::vector<Flag> flags;
  int (*run)(const Invocation&);
};

Command tune_command();
Command lookup_command();
Command bench_command();
Command ops_command();
Command check_command();
Command export_command();
Command import_command();
Command try_command();
Command prune_command();
Command replay_command();

// All of `main`: runs the command that the first word names, and reports any failure.
int run_program(const std::vector<Command>& commands, const std::vector<std::string>& words);

// Parses the command's options, and runs it or prints its help.
int run_command(const Command& command, const std::vector<std::string>& words);

// The GPU that --gpu names among `known` and the profiles. Without the option: the local one, or the only known one.
Gpu choose_gpu(const Invocation& invocation, const std::vector<Gpu>& known);

}  // namespace wt
