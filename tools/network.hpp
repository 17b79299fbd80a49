#pragma once

#include "tools/command.hpp"

namespace wt {

// One of the programs that are installed together.
fs::path program_beside(const char* name);

// Replaces this process with `warptune-service`, which runs `serve` and `sync`.
[[noreturn]] void hand_over(const std::vector<std::string>& words);

// With no `run`, they are handed over.
Command serve_command(int (*run)(const Invocation&) = nullptr);
Command sync_command(int (*run)(const Invocation&) = nullptr);

}  // namespace wt
