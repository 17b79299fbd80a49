#include "service/client.hpp"

#include <httplib.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "service/limits.hpp"

namespace wt {
namespace {

std::string reason_for(httplib::Error error) {
  switch (error) {
    case httplib::Error::SSLServerVerification:
      return "its certificate is not trusted, or not for that name; --ca-file names a private authority";
    case httplib::Error::SSLLoadingCerts: return "the authorities' certificates cannot be read";
    case httplib::Error::SSLConnection: return "it does not speak TLS";
    case httplib::Error::Canceled: return fmt::format("it sent more than {} MiB", kMaxTableBytes >> 20);
    default: return "it does not answer";
  }
}

}  // namespace

const Reply& Reply::expect(int wanted) const {
  if (status == wanted) return *this;
  std::string reason = body;
  if (body.starts_with('{')) reason = parse_json(body).value("error", Json()).dump();
  reason.resize(std::min<std::size_t>(reason.size(), 300));
  reject("the service answered {}: {}", status, body.starts_with('{') ? reason : quote(reason));
}

Client::Client(ServiceUrl url, const std::string& token, const std::optional<std::string>& authority_file)
    : url_(std::move(url)) {
  const Address& address = url_.address;
  if (url_.is_https) {
    http_ = std::make_unique<httplib::SSLClient>(address.host, address.port);
    http_->enable_server_certificate_verification(true);
    if (authority_file) http_->set_ca_cert_path(*authority_file);
  } else {
    if (authority_file) reject("--ca-file needs an https:// URL");
    http_ = std::make_unique<httplib::ClientImpl>(address.host, address.port);
  }
  if (address.is_loopback()) http_->set_hostname_addr_map({{address.host, address.numeric_host()}});
  if (!token.empty()) http_->set_bearer_token_auth(token);
  http_->set_follow_location(false);
  http_->set_tcp_nodelay(true);
  http_->set_connection_timeout(kRequestTime);
  http_->set_read_timeout(3 * kRequestTime);
}

Client::~Client() = default;

Reply Client::send(httplib::Request& request) {
  Reply reply;
  request.content_receiver = [&](const char* bytes, std::size_t size, std::uint64_t /*offset*/, std::uint64_t /*all*/) {
    return reply.body.append(bytes, size).size() <= kMaxTableBytes;
  };
  const httplib::Result result = http_->send(request);
  if (!result) fail(ErrorKind::kStorage, "cannot use {}: {}", url_.origin(), reason_for(result.error()));
  reply.status = result->status;
  const std::string tag = result->get_header_value("ETag");
  if (const auto pieces = split(tag, "\""); !pieces.empty()) reply.etag = pieces.back();  // a proxy may put W/ first
  return reply;
}

Reply Client::get(const std::string& path, const std::string& held_etag) {
  httplib::Request request;
  request.method = "GET";
  request.path = url_.prefix + path;
  if (!held_etag.empty()) request.set_header("If-None-Match", '"' + held_etag + '"');
  return send(request);
}

Reply Client::post(const std::string& path, const Json& body) {
  httplib::Request request;
  request.method = "POST";
  request.path = url_.prefix + path;
  request.set_header("Content-Type", "application/json");
  request.body = body.dump(-1, ' ', false, Json::error_handler_t::replace);
  return send(request);
}

}  // namespace wt
