#include "service/address.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace wt {

bool Address::is_loopback() const {
  if (host == "localhost") return true;
  in_addr four{};
  in6_addr six{};
  if (inet_pton(AF_INET, host.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  return inet_pton(AF_INET6, host.c_str(), &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

std::string Address::text() const {
  return host.find(':') != std::string::npos ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::optional<Address> parse_address(std::string_view text, int default_port) {
  const bool is_bracketed = text.starts_with('[');
  const std::size_t end = std::min(text.find(is_bracketed ? ']' : ':'), text.size());
  if (is_bracketed && end == text.size()) return std::nullopt;
  const std::string host = lower(is_bracketed ? text.substr(1, end - 1) : text.substr(0, end));
  const std::string_view rest = text.substr(is_bracketed ? end + 1 : end);
  const auto port = rest.empty() ? default_port : rest[0] == ':' ? parse_integer(rest.substr(1)).value_or(-1) : -1;
  const bool is_plain = host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:") == std::string::npos;
  if (host.empty() || !is_plain || port < 0 || port > 65535) return std::nullopt;
  return Address{host, static_cast<int>(port)};
}

std::string ServiceUrl::origin() const { return (is_https ? "https://" : "http://") + address.text(); }

ServiceUrl parse_service_url(std::string_view text) {
  const bool is_https = text.starts_with("https://");
  const std::string_view rest = is_https || text.starts_with("http://") ? text.substr(is_https ? 8 : 7) : "";
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  const auto address = parse_address(rest.substr(0, slash), is_https ? 443 : 80);
  if (!address) reject("the service's URL must be like http://127.0.0.1:8470 or https://HOST, not {}", quote(text));
  if (!is_https && !address->is_loopback()) {
    reject("a table holds code, so beyond this machine it must come over HTTPS: use https://{}", address->text());
  }
  std::string_view prefix = rest.substr(slash);
  while (prefix.ends_with('/')) prefix.remove_suffix(1);
  return {is_https, *address, std::string(prefix)};
}

}  // namespace wt
