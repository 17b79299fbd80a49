#pragma once

#include <optional>
#include <string>

#include "service/address.hpp"

namespace httplib {
struct Request;
}

namespace wt {

// From the file, or else from WARPTUNE_TOKEN. Empty where there is neither.
std::string read_token(const std::optional<std::string>& file);

struct Refusal {
  int status;
  std::string reason;
};

// Who may ask what, as far as a request's headers tell. No body is read before this has spoken.
class Gate {
 public:
  // Throws if other machines could reach the address, and there is no token.
  Gate(const Address& listening, std::string token);

  [[nodiscard]] std::optional<Refusal> judge(const httplib::Request& request) const;

 private:
  [[nodiscard]] bool has_token(const httplib::Request& request) const;

  std::string token_;
};

}  // namespace wt
