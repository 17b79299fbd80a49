#include "tuner/rendezvous.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace wt {
namespace {

using Clock = std::chrono::steady_clock;

struct Address {
  sockaddr_storage storage{};
  socklen_t size = 0;

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] int open() const { return socket(storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0); }
};

// An abstract name, which leaves no file behind.
Address local_address(const Environment& environment) {
  std::string job = std::to_string(getuid());
  for (const char* name : {"TORCHELASTIC_RUN_ID", "MASTER_PORT", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid",
                           "PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"})
    job += fmt::format(" {}", environment(name) != nullptr ? environment(name) : "");
  Address address{.size = sizeof(sockaddr_un)};
  auto& local = reinterpret_cast<sockaddr_un&>(address.storage);
  local.sun_family = AF_UNIX;
  ("warptune-" + digest(job)).copy(local.sun_path + 1, sizeof local.sun_path - 1);
  return address;
}

Address network_address(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  const std::int64_t port = colon != std::string::npos ? parse_integer(text.substr(colon + 1)).value_or(0) : 0;
  if (port < 1 || port > 65535) reject("--rendezvous must be HOST:PORT, not {}", quote(text));
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(text.substr(0, colon).c_str(), std::to_string(port).c_str(), &wanted, &found);
      error != 0)
    reject("--rendezvous: cannot find {}: {}", quote(text), gai_strerror(error));
  Address address{.size = found->ai_addrlen};
  std::memcpy(&address.storage, found->ai_addr, address.size);
  freeaddrinfo(found);
  return address;
}

// Ranks send each other cubins, so a local socket is only for one user's processes.
std::unique_ptr<Channel> adopt(int descriptor, const Address& address) {
  auto channel = std::make_unique<Channel>(descriptor);
  const int on = 1;
  if (address.storage.ss_family != AF_UNIX) {
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return channel;
  }
  ucred other{};
  socklen_t size = sizeof other;
  if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &other, &size) != 0 || other.uid != getuid())
    reject("another user's process has the ranks' socket");
  return channel;
}

// A rank's first bytes. Other programs may try the port too, so these have a fixed size, and must come at once.
struct Hello {
  std::array<char, 8> program{'w', 'a', 'r', 'p', 't', 'u', 'n', 'e'};
  std::int64_t rank = 0, count = 0;

  static std::optional<Hello> from(int descriptor) {
    const timeval patience{2, 0};
    const timeval none{};
    Hello hello;
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const bool is_whole = recv(descriptor, &hello, sizeof hello, MSG_WAITALL) == sizeof hello;
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &none, sizeof none);
    return is_whole && hello.program == Hello().program ? std::optional(hello) : std::nullopt;
  }
};

// Rank 0 hears from each of the others, and answers with an error or else with what all have said.
class Star {
 public:
  Star(const Shard& task, const Address& address, Seconds timeout)
      : rank_(task.index), timeout_(timeout), channels_(task.count) {
    if (rank_ == 0) {
      telling_the_others([&] { receive_ranks(address); });
    } else {
      reach_rank_zero(address);
    }
  }

  std::vector<std::string> gather(const std::string& own) const {
    if (rank_ != 0) {
      channels_[0]->send({own});
      const Message answer = hear(0, 2 * timeout_);  // rank 0 can say who is late
      if (!answer[0].empty()) fail(ErrorKind::kInternal, "{}", answer[0]);
      if (answer.size() != channels_.size() + 1) reject("rank 0 belongs to another launch");
      return {answer.begin() + 1, answer.end()};
    }
    Message answer{"", own};
    telling_the_others([&] {
      for (std::size_t other = 1; other < channels_.size(); ++other) answer.push_back(hear(other, timeout_)[0]);
    });
    for (std::size_t other = 1; other < channels_.size(); ++other) channels_[other]->send(answer);
    return {answer.begin() + 1, answer.end()};
  }

 private:
  void telling_the_others(const std::function<void()>& action) const {
    try {
      action();
    } catch (const Error& error) {
      for (const auto& channel : channels_) {
        if (channel) channel->send({error.what()});
      }
      throw;
    }
  }

  [[nodiscard]] Message hear(std::size_t other, Seconds limit) const {
    if (!channels_[other]->wait(limit)) time_out(other);
    const auto message = channels_[other]->receive();
    if (!message || message->empty()) fail(ErrorKind::kInternal, "rank {} has left", other);
    return *message;
  }

  [[noreturn]] void time_out(std::size_t other, const char* hint = "") const {
    fail(ErrorKind::kInternal, "timed out after {} s of waiting for rank {}{}", timeout_.count(), other, hint);
  }

  void receive_ranks(const Address& address) {
    const int descriptor = address.open();
    const Channel listener(descriptor);
    const int on = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(descriptor, address.get(), address.size) != 0 || listen(descriptor, kMaxPeers) != 0)
      reject("rank 0 cannot listen for the others: {}; choose a place with --rendezvous", std::strerror(errno));
    const auto deadline = Clock::now() + timeout_;
    for (auto absent = channels_.end();
         (absent = std::find(channels_.begin() + 1, channels_.end(), nullptr)) != channels_.end();) {
      if (Clock::now() > deadline || !listener.wait(deadline - Clock::now()))
        time_out(absent - channels_.begin(), kHint);
      const int accepted = accept4(descriptor, nullptr, nullptr, SOCK_CLOEXEC);
      auto channel = adopt(accepted, address);
      const auto hello = Hello::from(accepted);
      if (!hello) continue;
      if (hello->count != std::ssize(channels_) || hello->rank < 1 || hello->rank >= hello->count ||
          channels_[hello->rank])
        reject("rank {} of {} does not fit among these {} ranks", hello->rank, hello->count, channels_.size());
      channels_[hello->rank] = std::move(channel);
    }
  }

  void reach_rank_zero(const Address& address) {
    for (const auto deadline = Clock::now() + timeout_;;) {
      const int descriptor = address.open();
      const timeval patience{1, 0};  // it bounds `connect` too
      const timeval none{};
      setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
      if (connect(descriptor, address.get(), address.size) == 0) {
        setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &none, sizeof none);
        channels_[0] = adopt(descriptor, address);
        const Hello hello{.rank = rank_, .count = std::ssize(channels_)};
        send(descriptor, &hello, sizeof hello, MSG_NOSIGNAL);  // a failure shows in the first gather
        return;
      }
      close(descriptor);
      check_interrupt();
      if (Clock::now() > deadline) time_out(0, kHint);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  static constexpr const char* kHint = " to start (ranks on several hosts need --rendezvous)";

  std::int64_t rank_;
  Seconds timeout_;
  std::vector<std::unique_ptr<Channel>> channels_;  // by the other end's rank
};

}  // namespace

Ranks connect_ranks(const Shard& task, const std::optional<std::string>& address, Seconds timeout,
                    const Environment& environment) {
  if (task.count < 1 || task.count > std::int64_t{kMaxPeers} || task.index >= task.count)
    reject("a group has 1 to {} ranks, so there is no rank {} of {}", kMaxPeers, task.index, task.count);
  const auto star =
      std::make_shared<const Star>(task, address ? network_address(*address) : local_address(environment), timeout);
  return {static_cast<int>(task.index), static_cast<int>(task.count),
          [star](const std::string& own) { return star->gather(own); }};
}

}  // namespace wt
