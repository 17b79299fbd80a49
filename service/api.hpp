#pragma once

#include "service/http_server.hpp"
#include "service/service.hpp"

namespace wt {

// The page, and the report that it draws. They belong to the command.
struct Dashboard {
  std::string page;
  std::function<Json(const Cache&)> report;
};

// The paths in docs/service.md. The service must outlive the server.
void add_routes(HttpServer& server, Service& service, Dashboard dashboard);

}  // namespace wt
