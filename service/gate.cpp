#include "service/gate.hpp"

#include <httplib.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "service/limits.hpp"

namespace wt {
namespace {

constexpr std::size_t kLeastTokenLength = 16;
constexpr std::size_t kMostTokenLength = 1024;

// Of "Basic" credentials, which is how a browser sends the token.
std::string password_in(std::string_view encoded) {
  std::string decoded(encoded.size(), '\0');
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(decoded.data()),
                  reinterpret_cast<const unsigned char*>(encoded.data()), static_cast<int>(encoded.size()));
  decoded.resize(std::min(decoded.find('\0'), decoded.size()));
  return decoded.substr(decoded.find(':') + 1);
}

// A browser names the page that made the request. Other clients name none.
bool is_from_another_origin(const httplib::Request& request) {
  const std::string site = request.get_header_value("Sec-Fetch-Site");
  const bool follows_link = request.method == "GET" && request.get_header_value("Sec-Fetch-Dest") == "document";
  if (!site.empty() && site != "same-origin" && site != "none" && !follows_link) return true;
  const std::string origin = request.get_header_value("Origin");
  const std::string host = request.get_header_value("Host");
  return request.has_header("Origin") && origin != "http://" + host && origin != "https://" + host;
}

std::optional<Refusal> judge_body(const httplib::Request& request) {
  if (request.method == "GET" || request.method == "HEAD") return std::nullopt;
  if (request.method != "POST") return Refusal{405, "the methods are GET, HEAD and POST"};
  const auto length = parse_integer(request.get_header_value("Content-Length"));
  if (!length || *length < 0 || request.has_header("Transfer-Encoding"))
    return Refusal{411, "a body needs a Content-Length"};
  if (std::cmp_greater(*length, kMaxBodyBytes))
    return Refusal{413, fmt::format("a body may have {} bytes, not {}", kMaxBodyBytes, *length)};
  // No form can send this type, and a script of another origin must first ask leave, which is never given.
  const std::string type = lower(request.get_header_value("Content-Type"));
  if (trim(std::string_view(type).substr(0, type.find(';'))) != "application/json" ||
      request.has_header("Content-Encoding")) {
    return Refusal{415, "a body must have Content-Type: application/json, and not be compressed"};
  }
  return std::nullopt;
}

}  // namespace

std::string read_token(const std::optional<std::string>& file) {
  const char* variable = std::getenv("WARPTUNE_TOKEN");
  if (!file && variable == nullptr) return "";
  std::string token(trim(file ? read_file(*file, 4 * kMostTokenLength) : variable));
  const bool is_printable = std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; });
  if (token.size() < kLeastTokenLength || token.size() > kMostTokenLength || !is_printable) {
    reject("the token in {} must be {} to {} ASCII characters with no spaces; `openssl rand -hex 32` makes one",
           file.value_or("WARPTUNE_TOKEN"), kLeastTokenLength, kMostTokenLength);
  }
  return token;
}

Gate::Gate(const Address& listening, std::string token) : token_(std::move(token)) {
  if (token_.empty() && !listening.is_loopback()) {
    reject("{} is not a loopback address, so it needs a token: give --token-file or set WARPTUNE_TOKEN",
           listening.host);
  }
}

bool Gate::has_token(const httplib::Request& request) const {
  const std::string credentials = request.get_header_value("Authorization");
  const auto words = split(credentials, " ");
  if (words.size() != 2) return false;
  const std::string scheme = lower(words[0]);
  const std::string given = scheme == "basic" ? password_in(words[1]) : scheme == "bearer" ? std::string(words[1]) : "";
  return given.size() == token_.size() && CRYPTO_memcmp(given.data(), token_.data(), given.size()) == 0;
}

std::optional<Refusal> Gate::judge(const httplib::Request& request) const {
  if (is_from_another_origin(request)) return Refusal{403, "pages of other origins may not use this service"};
  if (token_.empty()) {
    // A page whose own name resolves to 127.0.0.1 would count as the same origin.
    const auto host = parse_address(request.get_header_value("Host"), 0);
    if (!host || !host->is_loopback()) return Refusal{403, "without a token, the Host must be a loopback address"};
  } else if (!has_token(request) && (request.path != "/health" || request.method == "POST")) {
    return Refusal{401, "the token is missing or wrong"};
  }
  return judge_body(request);
}

}  // namespace wt
