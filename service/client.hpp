#pragma once

#include <memory>

#include "cache/json.hpp"
#include "service/address.hpp"

namespace httplib {
class ClientImpl;
struct Request;
}  // namespace httplib

namespace wt {

struct Reply {
  int status = 0;
  std::string etag;  // without its quotes
  std::string body;

  // Throws the service's reason unless the status is this one.
  const Reply& expect(int wanted) const;  // NOLINT(modernize-use-nodiscard)
};

// Talks to one service. It checks the certificate and follows no redirect.
class Client {
 public:
  // With no `authority_file`, it trusts the system's authorities.
  Client(ServiceUrl url, const std::string& token, const std::optional<std::string>& authority_file);
  ~Client();

  // These throw where no answer comes.
  Reply get(const std::string& path, const std::string& held_etag = "");
  Reply post(const std::string& path, const Json& body);

 private:
  Reply send(httplib::Request& request);

  ServiceUrl url_;
  std::unique_ptr<httplib::ClientImpl> http_;
};

}  // namespace wt
