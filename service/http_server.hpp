#pragma once

#include <httplib.h>

#include <thread>

#include "cache/json.hpp"
#include "service/connection.hpp"
#include "service/gate.hpp"

namespace wt {

struct Certificate {
  std::string chain_file;
  std::string key_file;
};

void answer(httplib::Response& response, int status, const Json& body);

// A connection ends after any request that may have a body, so that an unread body is never taken for another request.
// Others stay open only while threads are to spare.
class HttpServer : public httplib::Server {
 public:
  HttpServer(Gate gate, const std::optional<Certificate>& certificate);
  ~HttpServer() override;

  // Serves on threads of its own. Returns the URL, with the port that was chosen in place of 0.
  std::string start(Address address);

  // By the first digit of the status.
  [[nodiscard]] std::int64_t responses(int kind) const { return responses_.at(kind); }

 private:
  bool process_and_close_socket(socket_t socket) override;
  // Whether the connection may be used again.
  bool answer_request(Connection& connection, bool is_last);
  bool refuses(const httplib::Request& request, httplib::Response& response) const;

  Gate gate_;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls_{nullptr, SSL_CTX_free};
  std::array<std::atomic<std::int64_t>, 6> responses_{};
  std::atomic<std::size_t> connections_ = 0;
  std::thread listener_;
};

}  // namespace wt
