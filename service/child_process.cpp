#include "service/child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace wt {
namespace {

constexpr int kNiceness = 10;

Descriptor create(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (file.get() < 0) fail(ErrorKind::kStorage, "cannot write {}: {}", path.string(), std::strerror(errno));
  return file;
}

pid_t start(const std::vector<std::string>& words, const Descriptor& out, const Descriptor& errors) {
  std::vector<const char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(word.c_str());
  pointers.push_back(nullptr);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail(ErrorKind::kInternal, "cannot start {}: {}", words[0], std::strerror(errno));
  if (child > 0) return child;

  // Only system calls from here on: another thread may have held a lock at the fork.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setpgid(0, 0);  // Ctrl-C goes to the parent, which decides
  setpriority(PRIO_PROCESS, 0, kNiceness);
  dup2(out.get(), STDOUT_FILENO);
  dup2(errors.get(), STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execv(pointers[0], const_cast<char**>(pointers.data()));
  _exit(127);
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& words, const fs::path& out, const fs::path& errors)
    : pid_(start(words, create(out), create(errors))) {}

ChildProcess::~ChildProcess() {
  if (status()) return;
  kill(pid_, SIGTERM);  // so that it saves its work
  for (int wait = 0; wait < 200 && !status(); ++wait) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if (status()) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<int> ChildProcess::status() {
  int raw = 0;
  if (!status_ && waitpid(pid_, &raw, WNOHANG) == pid_)
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  return status_;
}

}  // namespace wt
