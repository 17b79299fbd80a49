#include "service/metrics.hpp"

#include "base/error.hpp"

namespace wt {
namespace {

// By the value of the label. Those are the service's own words, and so need no escapes.
using Samples = std::map<std::string, std::int64_t>;

std::string family(const char* name, const char* type, const char* help, const char* label, const Samples& samples) {
  std::string text = fmt::format("# HELP warptune_{0} {1}\n# TYPE warptune_{0} {2}\n", name, help, type);
  for (const auto& [key, value] : samples)
    text += fmt::format("warptune_{}{{{}=\"{}\"}} {}\n", name, label, key, value);
  return text;
}

}  // namespace

std::string metrics_text(Service& service, const HttpServer& server) {
  const auto edition = service.edition();
  Samples winners;
  for (const Origin origin : {Origin::kMeasured, Origin::kShipped, Origin::kPredicted}) winners[name_of(origin)] = 0;
  for (const Winner& winner : edition->table.winners) winners[name_of(winner.origin)] += winner.is_fallback ? 0 : 1;
  Samples responses;
  for (int kind = 2; kind <= 5; ++kind) responses[fmt::format("{}xx", kind)] = server.responses(kind);

  return family("jobs", "gauge", "Jobs in each state.", "state", service.queue().counts()) +
         family("table_info", "gauge", "The published table.", "version", {{edition->version, 1}}) +
         family("table_winners", "gauge", "Problems in the published table.", "origin", winners) +
         family("http_responses_total", "counter", "Answers to HTTP requests.", "status", responses);
}

}  // namespace wt
