#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace wt {

struct Address {
  std::string host;  // an IPv6 address has no brackets
  int port = 0;

  // Judged by its spelling alone, since the owner of a name decides what it resolves to.
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string text() const;
  // What to bind or connect to. "localhost" is never looked up.
  [[nodiscard]] std::string numeric_host() const { return host == "localhost" ? "127.0.0.1" : host; }
};

// Reads "HOST", "HOST:PORT" or "[IPV6]:PORT".
std::optional<Address> parse_address(std::string_view text, int default_port);

struct ServiceUrl {
  bool is_https = false;
  Address address;
  std::string prefix;  // of every path, behind a proxy

  [[nodiscard]] std::string origin() const;
};

// Throws unless a table can come from there untouched: over HTTPS, or from this machine.
ServiceUrl parse_service_url(std::string_view text);

}  // namespace wt
