#pragma once

#include <httplib.h>

#include <thread>

#include "cache/json.hpp"
#include "service/gate.hpp"

namespace wt {

struct Certificate {
  std::string chain_file;
  std::string key_file;
};

void answer(httplib::Response& response, int status, const Json& body);

// Answers one request on each connection. So the body of a refused request is never taken for another request, and an
// idle client holds no thread.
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
  bool refuses(const httplib::Request& request, httplib::Response& response) const;

  Gate gate_;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls_{nullptr, SSL_CTX_free};
  std::array<std::atomic<std::int64_t>, 6> responses_{};
  std::thread listener_;
};

}  // namespace wt
