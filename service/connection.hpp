#pragma once

#include <httplib.h>

#include <array>
#include <chrono>

#include "base/descriptor.hpp"

namespace wt {

// An accepted socket, plain or with TLS, that gives a client only so many bytes and so much time. cpp-httplib's own
// streams limit neither the headers nor a slow sender.
class Connection : public httplib::Stream {
 public:
  Connection(int socket, SSL_CTX* tls);

  // False if the client has hung up, or sends nothing for so long. It then has room for the headers only.
  bool await_request(std::chrono::milliseconds patience);
  void allow(std::size_t bytes) { allowance_ = bytes; }
  // Closing with input unread would reset the connection, and the client might never see the answer.
  void drain();

  ssize_t read(char* bytes, std::size_t size) override;
  ssize_t write(const char* bytes, std::size_t size) override;
  [[nodiscard]] bool is_readable() const override { return true; }
  [[nodiscard]] bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  // cpp-httplib refuses a socket whose number is too high for select(), which is not used here.
  [[nodiscard]] socket_t socket() const override { return 0; }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool wait(bool for_input, Clock::time_point deadline) const;
  bool fill(Clock::time_point deadline);
  int transfer(const std::function<int()>& attempt, Clock::time_point deadline) const;

  Descriptor socket_;
  std::unique_ptr<BIO, decltype(&BIO_free_all)> channel_;
  Clock::time_point start_;  // of the request
  std::size_t allowance_ = 0;
  std::array<char, 4096> buffer_;
  std::string_view unread_;
};

}  // namespace wt
