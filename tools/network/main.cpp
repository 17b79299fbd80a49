#include <csignal>

#include "tools/network.hpp"
#include "tools/network/commands.hpp"

int main(int count, char** words) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // a peer may hang up at any time
  return wt::run_program({wt::serve_command(wt::serve), wt::sync_command(wt::sync_with_service)},
                         {words + 1, words + count});
}
