#include "service/connection.hpp"

#include <poll.h>

#include "service/limits.hpp"

namespace wt {

Connection::Connection(int socket, SSL_CTX* tls)
    : socket_(socket), channel_(BIO_new_socket(socket, BIO_NOCLOSE), BIO_free_all) {
  BIO_socket_nbio(socket, 1);
  if (tls == nullptr) return;
  BIO* secure = BIO_new_ssl(tls, 0);
  if (secure == nullptr) channel_.reset();  // never fall back to plain text
  channel_.reset(BIO_push(secure, channel_.release()));
}

bool Connection::wait(bool for_input, Clock::time_point deadline) const {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  pollfd ready{socket_.get(), static_cast<short>(for_input ? POLLIN : POLLOUT), 0};
  return left > 0 && poll(&ready, 1, static_cast<int>(left)) != 0;
}

int Connection::transfer(const std::function<int()>& attempt, Clock::time_point deadline) const {
  ERR_clear_error();
  for (;;) {
    const int count = attempt();
    if (count > 0) return count;
    if (!channel_ || BIO_should_retry(channel_.get()) == 0) return -1;
    if (!wait(BIO_should_read(channel_.get()) != 0, deadline)) return -1;
  }
}

bool Connection::fill(Clock::time_point deadline) {
  if (!unread_.empty()) return true;
  const int count = transfer([&] { return BIO_read(channel_.get(), buffer_.data(), std::ssize(buffer_)); }, deadline);
  unread_ = {buffer_.data(), static_cast<std::size_t>(std::max(count, 0))};
  return count > 0;
}

bool Connection::await_request(std::chrono::milliseconds patience) {
  start_ = Clock::now();
  allowance_ = kMaxHeaderBytes;
  return fill(start_ + patience);
}

ssize_t Connection::read(char* bytes, std::size_t size) {
  if (allowance_ == 0 || !fill(start_ + kRequestTime)) return -1;
  const std::size_t count = unread_.copy(bytes, std::min(size, allowance_));
  unread_.remove_prefix(count);
  allowance_ -= count;
  return static_cast<ssize_t>(count);
}

ssize_t Connection::write(const char* bytes, std::size_t size) {
  for (std::string_view rest(bytes, size); !rest.empty();) {
    const int count = transfer([&] { return BIO_write(channel_.get(), rest.data(), static_cast<int>(rest.size())); },
                               start_ + kResponseTime);
    if (count < 0) return -1;
    rest.remove_prefix(count);
  }
  return static_cast<ssize_t>(size);
}

void Connection::drain() {
  channel_.reset();
  shutdown(socket_.get(), SHUT_WR);
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  while (wait(true, deadline) && recv(socket_.get(), buffer_.data(), buffer_.size(), 0) > 0) continue;
}

}  // namespace wt
