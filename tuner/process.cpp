#include "tuner/process.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/error.hpp"

namespace wt {
namespace {

constexpr int kWorkerSocket = STDIN_FILENO;

std::atomic<bool> stop_requested = false;

}  // namespace

void append_files(Message& message, const SourceFiles& files) {
  for (const auto& [path, text] : files) message.insert(message.end(), {path, text});
}

SourceFiles files_from(const Message& message, std::size_t first) {
  SourceFiles files;
  for (std::size_t i = first; i + 1 < message.size(); i += 2) files.emplace(message[i], message[i + 1]);
  return files;
}

Channel::~Channel() { close(descriptor_); }

void Channel::send(const Message& message) const {
  std::string bytes;
  const auto append_size = [&](std::size_t size) { bytes.append(reinterpret_cast<const char*>(&size), sizeof size); };
  append_size(message.size());
  for (const std::string& part : message) {
    append_size(part.size());
    bytes += part;
  }
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

bool Channel::read(void* bytes, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t received = recv(descriptor_, static_cast<char*>(bytes) + done, size - done, 0);
    if (received == 0 || (received < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(received, 0);
  }
  return true;
}

std::optional<Message> Channel::receive() const {
  std::size_t size = 0;
  if (!read(&size, sizeof size)) return std::nullopt;
  Message message(size);
  for (std::string& part : message) {
    if (!read(&size, sizeof size)) return std::nullopt;
    part.resize(size);
    if (!read(part.data(), size)) return std::nullopt;
  }
  return message;
}

bool Channel::wait(Seconds limit) const {
  constexpr int kPollMs = 50;
  const auto start = std::chrono::steady_clock::now();
  for (pollfd readable{descriptor_, POLLIN, 0}; poll(&readable, 1, kPollMs) <= 0;) {
    check_interrupt();
    if (std::chrono::steady_clock::now() - start > limit) return false;
  }
  return true;
}

WorkerProcess::WorkerProcess(const char* role) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    fail(ErrorKind::kInternal, "cannot start a worker: {}", std::strerror(errno));
  }
  channel_.emplace(sockets[0]);
  const Channel theirs(sockets[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], kWorkerSocket);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);  // a kernel's printf is no result
  // Its own process group keeps Ctrl-C from it, which would look like a crash of the candidate.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::array<const char*, 4> words{"warptune", kWorkerFlag, role, nullptr};
  const int error =
      posix_spawn(&pid_, "/proc/self/exe", &actions, &attributes, const_cast<char**>(words.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(ErrorKind::kInternal, "cannot start a worker: {}", std::strerror(error));
}

WorkerProcess::~WorkerProcess() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

int become_worker() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A scheduler may signal every process of a job. The tuner decides when its workers end.
  for (const int number : {SIGINT, SIGTERM, SIGTTOU}) static_cast<void>(std::signal(number, SIG_IGN));
  return kWorkerSocket;
}

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { request_stop(); };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);  // a second Ctrl-C ends the process at once
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

void request_stop() { stop_requested = true; }

bool rest(Seconds time) {
  for (constexpr Seconds kStep{0.05}; time.count() > 0 && !stop_requested; time -= kStep)
    std::this_thread::sleep_for(std::min(time, kStep));
  return !stop_requested;
}

void check_interrupt() {
  if (stop_requested) throw Interrupted();
}

}  // namespace wt
