#include "tools/network.hpp"

#include <unistd.h>

#include <cstring>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr Flag kTokenFlag{"token-file", "FILE", "the service's token (default: WARPTUNE_TOKEN, or none)"};

}  // namespace

fs::path program_beside(const char* name) { return fs::read_symlink("/proc/self/exe").parent_path() / name; }

void hand_over(const std::vector<std::string>& words) {
  const fs::path program = program_beside("warptune-service");
  std::vector<const char*> pointers{program.c_str()};
  for (const std::string& word : words) pointers.push_back(word.c_str());
  pointers.push_back(nullptr);
  execv(program.c_str(), const_cast<char**>(pointers.data()));
  reject("cannot run {}: {}. It is built where cpp-httplib 0.11 to 0.15 and OpenSSL are installed", program.string(),
         std::strerror(errno));
}

Command serve_command(int (*run)(const Invocation&)) {
  return {
      "serve",
      "[--listen HOST:PORT]",
      "Tune the shapes that clients send while the GPU is idle, and publish tables over HTTP",
      {{"listen", "HOST:PORT", "default: 127.0.0.1:8470; port 0 takes a free one; beyond loopback it needs a token"},
       kTokenFlag,
       {"tls-cert", "FILE", "serve HTTPS with this PEM certificate chain"},
       {"tls-key", "FILE", "and this key"},
       {"gpu", "NAME", "the target, such as h100; if it is not here, configs are shipped or predicted"},
       {"gpu-memory", "MIB", "the most to take on each GPU (default: 4096)"},
       {"quick", "SECONDS", "of the first search, after which a winner is published (default: 3)"},
       {"budget", "N", "candidates for each problem in the full search (default: 600)"},
       {"queue", "N", "the most jobs that may wait (default: 10000)"},
       {"op", "FOLDER[,...]", "operations to offer beside the built-in ones"},
       kJobsFlag,
       kCacheFlag},
      run};
}

Command sync_command(int (*run)(const Invocation&)) {
  return {"sync",
          "URL [--table FILE] [--misses FOLDER]",
          "Send an application's misses to a service, and fetch its tables",
          {{"table", "FILE", "the table to keep current, which the application opens"},
           {"misses", "FOLDER", "where the application records its misses"},
           {"pin", "VERSION", "keep the table at this version"},
           {"once", nullptr, "do it once, and fail if that fails"},
           {"interval", "SECONDS", "between rounds (default: 0.5)"},
           kTokenFlag,
           {"ca-file", "FILE", "trust this authority instead of the system's"}},
          run};
}

}  // namespace wt
