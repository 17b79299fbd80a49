#include "service/api.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "service/limits.hpp"
#include "service/metrics.hpp"

namespace wt {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kTableType = "application/vnd.sqlite3";

Json job_json(const Job& job) {
  return {{"id", job.id},
          {"op", job.op},
          {"problem", assignments_json(job.problem)},
          {"calls", job.calls},
          {"saving_us", std::round(job.worth_us() * 1000) / 1000},
          {"state", job.state},
          {"pass", job.pass == Pass::kQuick ? "quick" : "full"},
          {"error", job.error.empty() ? Json() : Json(job.error)}};
}

Json jobs_json(const std::vector<Job>& jobs) {
  Json list = Json::array();
  for (const Job& job : jobs) list.push_back(job_json(job));
  return list;
}

// Sets the ETag. If the client has that version, the answer is complete.
bool is_unchanged(const Request& request, Response& response, const std::string& version) {
  const std::string tag = '"' + version + '"';
  response.set_header("ETag", tag);
  const std::string held = request.get_header_value("If-None-Match");
  if (held.find(tag) == std::string::npos && held != "*") return false;
  response.status = 304;
  return true;
}

void submit_shapes(Service& service, const Request& request, Response& response) {
  const Json shapes = parse_json(request.body);
  if (shapes.size() > kMaxShapesInRequest) {
    return answer(response, 413, {{"error", fmt::format("a request may have {} shapes", kMaxShapesInRequest)}});
  }
  const auto [requests, refusals] =
      read_submission(shapes, service.catalog(), service.settings().target, service.edition()->table);
  if (!refusals.empty()) {
    Json refused = Json::array();
    for (const auto& [index, reason] : refusals) refused.push_back({{"index", index}, {"error", reason}});
    return answer(response, 422, {{"error", "some shapes are refused, so none was queued"}, {"refused", refused}});
  }
  try {
    answer(response, 202, {{"jobs", jobs_json(service.queue().submit(requests))}});
  } catch (const QueueFull& full) {
    response.set_header("Retry-After", "30");
    answer(response, 429, {{"error", full.what()}});
  }
}

void list_jobs(Service& service, const Request& request, Response& response) {
  const std::string state = request.get_param_value("state");
  if (!state.empty() && std::ranges::find(kJobStates, state) == kJobStates.end())
    reject("state must be one of {}, not {}", fmt::join(kJobStates, ", "), quote(state));
  const auto most = request.has_param("limit") ? parse_integer(request.get_param_value("limit")).value_or(-1) : 100;
  if (most < 0 || std::cmp_greater(most, kMaxListedJobs)) reject("limit must be from 0 to {}", kMaxListedJobs);
  answer(response, 200, {{"counts", service.queue().counts()}, {"jobs", jobs_json(service.queue().list(state, most))}});
}

void show_job(Service& service, const Request& request, Response& response) {
  const auto job = service.queue().find(parse_integer(request.matches[1].str()).value_or(0));
  answer(response, job ? 200 : 404, job ? job_json(*job) : Json{{"error", "there is no such job"}});
}

void send_table(Service& service, const Request& request, Response& response) {
  const auto edition = service.edition();
  if (is_unchanged(request, response, edition->version)) return;
  response.set_content_provider(edition->bytes.size(), kTableType,
                                [edition](std::size_t offset, std::size_t length, httplib::DataSink& sink) {
                                  return sink.write(edition->bytes.data() + offset, length);
                                });
}

void list_versions(Service& service, const Request& /*request*/, Response& response) {
  answer(response, 200, {{"current", service.edition()->version}, {"versions", service.shelf().versions()}});
}

void send_version(Service& service, const Request& request, Response& response) {
  const std::string version = request.matches[1];
  if (!service.shelf().holds(version)) return answer(response, 404, {{"error", "that version is not kept"}});
  if (!is_unchanged(request, response, version)) response.set_content(service.shelf().bytes_of(version), kTableType);
}

void tell_health(Service& service, const Request& /*request*/, Response& response) {
  const bool is_healthy = service.is_healthy();
  answer(response, is_healthy ? 200 : 503, {{"status", is_healthy ? "ok" : "failing"}});
}

// A report reads every measurement, so it is made once for each version of the table.
class Report {
 public:
  explicit Report(std::function<Json(const Cache&)> make) : make_(std::move(make)) {}

  void send(Service& service, const Request& request, Response& response) {
    const std::string version = service.edition()->version;
    if (is_unchanged(request, response, version)) return;
    const std::lock_guard lock(mutex_);
    if (version != version_) text_ = json_text(make_(Cache(service.settings().cache, Cache::Mode::kRead)));
    version_ = version;
    response.set_content(text_, "application/json");
  }

 private:
  std::function<Json(const Cache&)> make_;
  std::mutex mutex_;
  std::string version_;
  std::string text_;
};

}  // namespace

void add_routes(HttpServer& server, Service& service, Dashboard dashboard) {
  const auto of_service = [&](auto handler) { return std::bind_front(handler, std::ref(service)); };
  server.Get("/v1/table", of_service(send_table));
  server.Get("/v1/tables", of_service(list_versions));
  server.Get("/v1/tables/([0-9a-f]{16})", of_service(send_version));
  server.Post("/v1/shapes", HttpServer::Handler(of_service(submit_shapes)));
  server.Get("/v1/jobs", of_service(list_jobs));
  server.Get("/v1/jobs/([0-9]{1,18})", of_service(show_job));
  server.Get("/health", of_service(tell_health));
  server.Get("/metrics", [&](const Request& /*request*/, Response& response) {
    response.set_content(metrics_text(service, server), "text/plain; version=0.0.4; charset=utf-8");
  });
  server.Get("/v1/report",
             std::bind_front(&Report::send, std::make_shared<Report>(std::move(dashboard.report)), std::ref(service)));
  server.Get("/", [page = std::move(dashboard.page)](const Request& /*request*/, Response& response) {
    response.set_content(page, "text/html; charset=utf-8");
  });
}

}  // namespace wt
