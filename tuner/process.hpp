#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "kernels/sources.hpp"

namespace wt {

using Message = std::vector<std::string>;
using Seconds = std::chrono::duration<double>;

void append_files(Message& message, const SourceFiles& files);
SourceFiles files_from(const Message& message, std::size_t first);

// One end of a socket between the tuner and a worker.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // If the other end is gone, the next `receive` says so.
  void send(const Message& message) const;
  // Nothing, once the other end is gone.
  [[nodiscard]] std::optional<Message> receive() const;
  // Whether `receive` has something to say before the time is up. Throws if the run is interrupted.
  [[nodiscard]] bool wait(Seconds limit) const;

 private:
  bool read(void* bytes, std::size_t size) const;

  int descriptor_;
};

// This program again, as `warptune --worker ROLE`. It dies with this object, and with the thread that made it.
class WorkerProcess {
 public:
  explicit WorkerProcess(const char* role);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  [[nodiscard]] const Channel& channel() const { return *channel_; }

 private:
  pid_t pid_ = 0;
  std::optional<Channel> channel_;
};

inline constexpr const char* kWorkerFlag = "--worker";

// What a worker calls first. Returns its end of the socket.
int become_worker();

// After SIGINT or SIGTERM, check_interrupt throws this, so that finished work is saved on the way out.
struct Interrupted : std::exception {};
void catch_interrupts();
void request_stop();
void check_interrupt();
// Sleeps. False, and sooner, once the run is interrupted.
bool rest(Seconds time);

}  // namespace wt
