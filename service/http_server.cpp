#include "service/http_server.hpp"

#include "base/error.hpp"
#include "service/limits.hpp"
#include "service/log.hpp"

namespace wt {
namespace {

constexpr std::size_t kThreads = 64;
constexpr std::chrono::seconds kIdleTime{1};

void answer_exception(const httplib::Request& /*request*/, httplib::Response& response,
                      const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    if (own != nullptr && own->kind() == ErrorKind::kInput) return answer(response, 400, {{"error", error.what()}});
    log_line(error.what());
    answer(response, 500, {{"error", "the service failed; its log has the reason"}});
  }
}

void explain_status(const httplib::Request& /*request*/, httplib::Response& response) {
  if (!response.body.empty()) return;
  const char* reason =
      response.status == 404 ? "there is no such path" : "the request is malformed, too long or too slow";
  answer(response, response.status, {{"error", reason}});
}

}  // namespace

void answer(httplib::Response& response, int status, const Json& body) {
  response.status = status;
  response.set_content(json_text(body), "application/json");
}

HttpServer::HttpServer(Gate gate, const std::optional<Certificate>& certificate) : gate_(std::move(gate)) {
  if (certificate) {
    tls_.reset(SSL_CTX_new(TLS_server_method()));
    if (!tls_ || SSL_CTX_set_min_proto_version(tls_.get(), TLS1_2_VERSION) != 1 ||
        SSL_CTX_use_certificate_chain_file(tls_.get(), certificate->chain_file.c_str()) != 1 ||
        SSL_CTX_use_PrivateKey_file(tls_.get(), certificate->key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(tls_.get()) != 1) {
      reject("cannot read {} and {} as a PEM certificate and its key", certificate->chain_file, certificate->key_file);
    }
  }
  new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  set_tcp_nodelay(true);
  set_keep_alive_timeout(kIdleTime.count());
  set_keep_alive_max_count(std::numeric_limits<int>::max());
  // The library's default would let a second server share the port.
  set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  set_default_headers({{"Cache-Control", "no-cache"},
                       {"X-Content-Type-Options", "nosniff"},
                       {"X-Frame-Options", "DENY"},
                       {"Cross-Origin-Resource-Policy", "same-origin"}});
  set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
    return refuses(request, response) ? HandlerResponse::Handled : HandlerResponse::Unhandled;
  });
  set_expect_100_continue_handler([this](const httplib::Request& request, httplib::Response& response) {
    return refuses(request, response) ? response.status : 100;
  });
  set_exception_handler(answer_exception);
  set_error_handler(Handler(explain_status));
  set_logger([this](const httplib::Request& /*request*/, const httplib::Response& response) {
    ++responses_[std::clamp(response.status / 100, 0, 5)];
  });
}

HttpServer::~HttpServer() {
  if (!listener_.joinable()) return;
  stop();
  listener_.join();
}

bool HttpServer::refuses(const httplib::Request& request, httplib::Response& response) const {
  const auto refusal = gate_.judge(request);
  if (!refusal) return false;
  if (refusal->status == 401) response.set_header("WWW-Authenticate", R"(Basic realm="warptune")");
  answer(response, refusal->status, {{"error", refusal->reason}});
  return true;
}

std::string HttpServer::start(Address address) {
  errno = 0;
  const std::string host = address.numeric_host();
  const int port = address.port == 0 ? bind_to_any_port(host) : bind_to_port(host, address.port) ? address.port : -1;
  if (port < 0)
    reject("cannot listen on {}: {}", address.text(), errno != 0 ? std::strerror(errno) : "no such address");
  ::listen(svr_sock_, SOMAXCONN);  // the library is built with a backlog of 5
  listener_ = std::thread([this] { listen_after_bind(); });
  while (!is_running()) std::this_thread::yield();  // or `stop` would do nothing
  address.port = port;
  return ServiceUrl{tls_ != nullptr, address}.origin();
}

bool HttpServer::answer_request(Connection& connection, bool is_last) {
  bool is_plain_get = false;
  bool is_closed = false;
  const bool succeeded = process_request(connection, is_last, is_closed, [&](httplib::Request& request) {
    is_plain_get =
        request.method == "GET" && !request.has_header("Content-Length") && !request.has_header("Transfer-Encoding");
    if (!is_plain_get) {
      request.headers.erase("Connection");
      request.set_header("Connection", "close");
    }
    connection.allow(kMaxBodyBytes);
    // Either would let a small request cost much work.
    request.headers.erase("Accept-Encoding");
    request.ranges.clear();
  });
  if (!is_plain_get) connection.drain();
  return succeeded && is_plain_get && !is_closed && !is_last;
}

bool HttpServer::process_and_close_socket(socket_t socket) {
  Connection connection(socket, tls_.get());
  ++connections_;
  std::chrono::seconds patience = kRequestTime;
  while (connection.await_request(patience) &&
         answer_request(connection, connections_ > kThreads / 2 || svr_sock_ == INVALID_SOCKET)) {
    patience = kIdleTime;
  }
  --connections_;
  return true;
}

}  // namespace wt
