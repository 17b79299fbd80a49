#pragma once

#include "service/http_server.hpp"
#include "service/service.hpp"

namespace wt {

// In Prometheus's text format.
std::string metrics_text(Service& service, const HttpServer& server);

}  // namespace wt
