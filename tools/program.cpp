#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tools/network.hpp"
#include "tuner/compiler_pool.hpp"
#include "tuner/measurer.hpp"

namespace wt {
namespace {

int dispatch(const std::vector<Command>& commands, const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == kWorkerFlag) {
    (words[1] == "compile" ? run_compiling_worker : run_measuring_worker)();
    return 0;
  }
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    std::FILE* out = words.empty() ? stderr : stdout;
    fmt::print(out,
               "Usage: warptune COMMAND [--help]\n\nFinds, stores and launches the fastest correct GPU kernel.\n\n");
    for (const Command& command : commands) fmt::print(out, "  {:8}{}\n", command.name, command.summary);
    return words.empty() ? 1 : 0;
  }
  if (words[0] == "--version") {
    fmt::print("warptune {}\n", WARPTUNE_VERSION);
    return 0;
  }
  const auto command = index_of(commands, words[0]);
  if (!command) reject("unknown command {}; known: {}", quote(words[0]), names_of(commands));
  if (commands[*command].run == nullptr) hand_over(words);
  return run_command(commands[*command], {words.begin() + 1, words.end()});
}

}  // namespace

int run_program(const std::vector<Command>& commands, const std::vector<std::string>& words) {
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // a write past a size limit then fails like one to a full disk
  try {
    const int status = dispatch(commands, words);
    if (std::fflush(stdout) != 0) fail(ErrorKind::kStorage, "cannot write the results: {}", std::strerror(errno));
    return status;
  } catch (const Interrupted&) {
    static_cast<void>(std::fputs("warptune: interrupted; the same command goes on from here\n", stderr));
    return 128 + SIGINT;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "warptune: %s\n", error.what()));
    return 1;
  }
}

}  // namespace wt
