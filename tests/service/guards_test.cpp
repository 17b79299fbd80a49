// The rules for addresses beyond this machine. They are checked as text, so that no test opens such a socket.
#include "base/error.hpp"
#include "service/gate.hpp"

namespace wt {
namespace {

bool is_refused(const auto& action) {
  try {
    action();
    return false;
  } catch (const Error&) {
    return true;
  }
}

int count_mistakes() {
  int mistakes = 0;
  const auto expect = [&](bool holds, std::string_view claim, std::string_view subject) {
    if (!holds) fmt::print("not so: {} {}\n", claim, subject);
    mistakes += holds ? 0 : 1;
  };
  const auto check = [&](const std::string& host, bool is_loopback) {
    const Address address = parse_address(host, 1).value();
    expect(is_refused([&] { Gate(address, ""); }) != is_loopback, "only loopback needs no token:", host);
    expect(!is_refused([&] { Gate(address, "a-token-of-some-length"); }), "a token opens", host);
    expect(is_refused([&] { parse_service_url("http://" + host); }) != is_loopback, "only loopback has HTTP:", host);
    expect(parse_service_url("https://" + host + "/tuner/").prefix == "/tuner", "HTTPS reaches", host);
  };
  for (const char* host : {"127.0.0.1", "127.8.9.1:80", "localhost", "LOCALHOST:8470", "[::1]", "[::1]:1"})
    check(host, true);
  for (const char* host : {"0.0.0.0", "0", "[::]:80", "192.0.2.1", "127.0.0.1.example", "localhost.example"})
    check(host, false);
  for (const char* url : {"127.0.0.1:80", "ftp://localhost", "http://", "http://localhost:65536", "http://[::1",
                          "http://localhost@host.example", "http://localhost:80@host.example"})
    expect(is_refused([&] { parse_service_url(url); }), "this is no URL of a service:", url);
  return mistakes;
}

}  // namespace
}  // namespace wt

int main() { return wt::count_mistakes(); }  // NOLINT(bugprone-exception-escape)
